# As tools.sh, and also what `npm run test:long` needs: other systems to run the native libraries on, and MLflow.
. .ci/tools.sh

apt_package qemu-user mmdebstrap wine64 wine
[ -e "$TOOLS/arm64/usr/bin/node" ] || mmdebstrap --quiet --variant=extract --arch=arm64 --include=nodejs,base-files trixie "$TOOLS/arm64"
conda_env node-win64 --platform win-64 nodejs=20

KOFFI="$(node -p "require('koffi').version")"
for system in linux-arm64 win32-x64; do
  folder="$TOOLS/koffi-$KOFFI/@koromix/koffi-$system"
  [ -d "$folder" ] && continue
  mkdir -p "$folder"
  tar -xzf "$TOOLS/$(npm pack --silent --pack-destination "$TOOLS" "@koromix/koffi-$system@$KOFFI")" -C "$folder" --strip-components 1
done

export MNIST_TRAIN_ARM64_ROOT="$TOOLS/arm64"
export MNIST_TRAIN_NODE_WINDOWS="$TOOLS/node-win64/node.exe"
export MNIST_TRAIN_FOREIGN_KOFFI="$TOOLS/koffi-$KOFFI"

# MLflow's server, pages and client. The `mlflow` package would add scikit-learn, Arrow and Matplotlib, which they do not use.
conda_env mlflow python=3.11 mlflow-ui=3.10 alembic sqlalchemy flask-cors graphene huey cryptography 'pandas<3'
export MNIST_TRAIN_MLFLOW="$TOOLS/mlflow/bin"
