apt_package dataset-fashion-mnist
export FASHION_MNIST_DIR=/usr/share/datasets/fashion-mnist
