# Both families of MPI.
conda_env mpich mpich
conda_env openmpi openmpi
export MNIST_TRAIN_MPICH="$TOOLS/mpich"
export MNIST_TRAIN_OPEN_MPI="$TOOLS/openmpi"
