# The oldest CUDA 12, whose PTX every CUDA 12 driver loads.
conda_env nvrtc 'cuda-nvrtc=12.0'
export MNIST_TRAIN_NVRTC="$TOOLS/nvrtc/lib/libnvrtc.so.12"
