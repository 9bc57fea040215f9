// Batch normalization over the last axis, with the biased variance.

import { defineOp } from '../op.js';
import type { TensorSpec } from '../weights.js';
import type { SlidingWindow } from '../window.js';
import type { ActivationName } from './activation.js';
import { maxPool } from './pool.js';

export interface BatchNormAttributes {
  epsilon: number;
  gamma?: TensorSpec;
  beta?: TensorSpec;
  /** The moving statistics. If they are frozen, training normalizes with them too, as inference does. */
  mean: TensorSpec;
  variance: TensorSpec;
  /** Operations that were fused into this node. They run in this order. */
  activation?: ActivationName;
  pool?: SlidingWindow;
}

export const batchNorm = defineOp<BatchNormAttributes>()({
  name: 'batchNorm',
  inferShape: ([input], { pool }) => (pool ? maxPool.inferShape([input], { window: pool }).slice(0, 1) : [input]),
  weights: ({ gamma, beta }) => [gamma, beta],
  gradient({ inputs: [input], epsilon, gamma, beta, mean, variance, activation, pool }, outputGradient, graph) {
    const attributes = { epsilon, gamma, beta, mean, variance, activation, pool };
    return [
      graph.add(batchNormGradient, [input, outputGradient], {
        ...attributes,
        needsInputGradient: graph.needsGradient(input),
      }),
    ];
  },
  toOnnx({ inputs: [input], outputs: [output], epsilon, gamma, beta, mean, variance }, onnx) {
    const valuesOr = (tensor: TensorSpec | undefined, value: number) =>
      onnx.constant(tensor ? onnx.valuesOf(tensor) : new Float32Array(mean.size).fill(value));
    const layout = input.dims.length === 1 ? 'plain' : 'channelsFirst';
    const operands = [
      onnx.read(input, layout),
      valuesOr(gamma, 1),
      valuesOr(beta, 0),
      valuesOr(mean, 0),
      valuesOr(variance, 1),
    ];
    onnx.write(output, onnx.node('BatchNormalization', operands, { epsilon: { float: epsilon } }), layout);
  },
});

/** Inputs: the forward node's input, and its output's gradient. It adds to the gradients of gamma and beta. */
export const batchNormGradient = defineOp<BatchNormAttributes & { needsInputGradient: boolean }>()({
  name: 'batchNormGradient',
  inferShape: ([input], { needsInputGradient }) => (needsInputGradient ? [input] : []),
  weights: ({ gamma, beta }) => [gamma, beta],
});
