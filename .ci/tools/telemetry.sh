# TensorBoard's reader, scikit-learn, and the official OTLP schema with a gRPC server.
conda_env telemetry python=3.11 tensorboard 'setuptools<81' opentelemetry-proto grpcio scikit-learn
export TELEMETRY_PYTHON="$TOOLS/telemetry/bin/python"

# NVIDIA's nvml.h, which the stand-in for NVML is compiled against.
conda_env nvml cuda-nvml-dev
export NVML_INCLUDE="$(dirname "$(find "$TOOLS/nvml" -name nvml.h | head -n 1)")"
