# Installs the outside tools that some suites need, and exports where they are. Source it from the repository's root.
TOOLS="${MNIST_TRAIN_TOOLS:-$PWD/.cache/tools}"

# conda_env NAME PACKAGE... makes $TOOLS/NAME from conda-forge, unless it is there.
conda_env() {
  local prefix="$TOOLS/$1"
  shift
  [ -d "$prefix/conda-meta" ] || micromamba create -qy -p "$prefix" --override-channels -c conda-forge "$@"
}

# apt_package PACKAGE... installs those that are missing.
apt_package() {
  [ "$(dpkg -s "$@" 2>/dev/null | grep -c '^Status: install ok installed')" = $# ] && return
  local as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >/dev/null
}

for tool in .ci/tools/*.sh; do . "$tool"; done
