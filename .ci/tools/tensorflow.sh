# The tensorflow backend's binding, built against conda-forge's libtensorflow (2.19 needs a newer libstdc++), and the
# newest Node that it is tested on.
conda_env libtf 'libtensorflow=2.18.0=cpu*'
conda_env node24 'nodejs=24'
export MNIST_TRAIN_LIBTENSORFLOW="$TOOLS/libtf"
export MNIST_TRAIN_NODE24="$TOOLS/node24/bin/node"

if ! compgen -G 'node_modules/@tensorflow/tfjs-node-gpu/lib/*/tfjs_binding.node' >/dev/null; then
  command -v make >/dev/null || apt_package make
  command -v python3 >/dev/null || apt_package python3
  [ -f dist/cli/main.js ] || npm run build
  node dist/cli/main.js setup-tensorflow --prefix "$MNIST_TRAIN_LIBTENSORFLOW"
fi
