# The oldest CUDA 12, whose PTX every CUDA 12 driver loads.
conda_env nvrtc 'cuda-nvrtc=12.0'
export MNIST_TRAIN_NVRTC="$TOOLS/nvrtc/lib/libnvrtc.so.12"

# The toolkit's stub of the driver, which people load by mistake.
conda_env stub cuda-driver-dev
export MNIST_TRAIN_CUDA_STUB="$TOOLS/stub/lib/stubs/libcuda.so"
