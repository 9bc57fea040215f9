// Weights that are used as they are, not as a convolution's kernel.

import { type Dims, defineOp } from '../op.js';
import type { TensorSpec } from '../weights.js';

/** Adds each channel's sum over all pixels and samples to the bias's gradient. */
export const biasGradient = defineOp<{ bias: TensorSpec }>()({
  name: 'biasGradient',
  inferShape: () => [],
  weights: ({ bias }) => [bias],
});

/** A weight tensor as a value, with a copy for each sample. */
export const parameter = defineOp<{ tensor: TensorSpec; dims: Dims }>()({
  name: 'parameter',
  inferShape: (_, { dims }) => [dims],
  weights: ({ tensor }) => [tensor],
  gradient({ tensor }, { id }, graph) {
    graph.add(biasGradient, [{ id, dims: [tensor.size] }], { bias: tensor });
    return [];
  },
  toOnnx: ({ outputs: [output], tensor, dims }, onnx) =>
    onnx.write(output, onnx.weights(tensor, [1, ...dims]), 'plain'),
});
