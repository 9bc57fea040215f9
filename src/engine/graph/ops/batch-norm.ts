// Batch normalization over the last axis, with the biased variance.

import { defineOp, type GraphBuilder, type Value } from '../op.js';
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
  /** With a pool: whether a second output keeps the input behind each maximum, for the gradient. */
  keepsExtremes?: boolean;
}

export const batchNorm = defineOp<BatchNormAttributes>()({
  name: 'batchNorm',
  inferShape: ([input], { pool, keepsExtremes }) =>
    pool ? maxPool.inferShape([input], { window: pool }).slice(0, keepsExtremes ? 2 : 1) : [input],
  weights: ({ gamma, beta }) => [gamma, beta],
  gradient: (node, outputGradient, graph) => [
    normalizationGradient(node, [node.inputs[0], outputGradient, ...node.outputs.slice(1)], graph),
  ],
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

/** Inputs: the forward node's input, its output's gradient, and any second output. It adds to the gradients of gamma and beta. */
export const batchNormGradient = defineOp<BatchNormAttributes & { needsInputGradient: boolean }>()({
  name: 'batchNormGradient',
  inferShape: ([input], { needsInputGradient }) => (needsInputGradient ? [input] : []),
  weights: ({ gamma, beta }) => [gamma, beta],
});

export function normalizationOf({
  epsilon,
  gamma,
  beta,
  mean,
  variance,
  activation,
  pool,
}: BatchNormAttributes): BatchNormAttributes {
  return { epsilon, gamma, beta, mean, variance, activation, pool };
}

export function normalizationGradient(layer: BatchNormAttributes, inputs: Value[], graph: GraphBuilder): Value {
  return graph.add(batchNormGradient, inputs, {
    ...normalizationOf(layer),
    needsInputGradient: graph.needsGradient(inputs[0]),
  });
}
