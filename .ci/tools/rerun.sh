# Rerun's CLI and Python reader, and a browser for its viewer.
if [ ! -x "$TOOLS/rerun/bin/rerun" ]; then
  conda_env rerun python=3.11 attrs numpy pillow pyarrow typing_extensions
  # rerun-sdk does not resolve by name, for want of a notebook package that the tests do not use.
  rerun_url=$(micromamba search --json --override-channels -c conda-forge 'rerun-sdk=0.31.1=py311*' |
    node -p 'JSON.parse(fs.readFileSync(0, "utf8")).result.pkgs[0].url')
  micromamba install -qy -p "$TOOLS/rerun" "$rerun_url"
fi
export MNIST_TRAIN_RERUN="$TOOLS/rerun/bin"

apt_package chromium
export MNIST_TRAIN_CHROMIUM=/usr/bin/chromium
