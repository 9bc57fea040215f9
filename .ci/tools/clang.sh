conda_env clang clang-22=22.1.5 lld=22.1.6
export MNIST_TRAIN_CLANG="$TOOLS/clang/bin/clang-22"
