// Operations on the rows of a tensor, which are the vectors along its last axis.

import { defineOp, type OpDefinition } from '../op.js';
import type { TensorSpec } from '../weights.js';
import { permuted } from './strided-copy.js';

export interface LayerNormAttributes {
  epsilon: number;
  gamma?: TensorSpec;
  beta?: TensorSpec;
}

/** Normalizes each row by its own mean and biased variance. The second output has each row's mean and 1 / deviation. */
export const layerNorm = defineOp<LayerNormAttributes>()({
  name: 'layerNorm',
  inferShape: ([input]) => [input, input.with(-1, 2)],
  weights: ({ gamma, beta }) => [gamma, beta],
  gradient: ({ inputs: [input], outputs: [, moments], epsilon, gamma, beta }, outputGradient, graph) => [
    graph.add(layerNormGradient, [input, moments, outputGradient], {
      epsilon,
      gamma,
      beta,
      needsInputGradient: graph.needsGradient(input),
    }),
  ],
  // ONNX's own LayerNormalization needs a newer operator set. Runtimes recognize this pattern.
  toOnnx({ inputs: [input], outputs: [output], epsilon, gamma, beta }, onnx) {
    const { node, scalar } = onnx;
    const meanOf = (values: string): string => node('ReduceMean', [values], { axes: [-1] });
    const x = onnx.read(input, 'plain');
    const centred = node('Sub', [x, meanOf(x)]);
    const variance = meanOf(node('Pow', [centred, scalar(2)]));
    let result = node('Div', [centred, node('Sqrt', [node('Add', [variance, scalar(epsilon)])])]);
    if (gamma) result = node('Mul', [result, onnx.constant(onnx.valuesOf(gamma))]);
    if (beta) result = node('Add', [result, onnx.constant(onnx.valuesOf(beta))]);
    onnx.write(output, result, 'plain');
  },
});

/** Inputs: the forward node's input, its second output, and its output's gradient. It adds to the gradients of gamma and beta. */
export const layerNormGradient = defineOp<LayerNormAttributes & { needsInputGradient: boolean }>()({
  name: 'layerNormGradient',
  inferShape: ([input], { needsInputGradient }) => (needsInputGradient ? [input] : []),
  weights: ({ gamma, beta }) => [gamma, beta],
});

export const softmax = defineOp<{ isLog: boolean }>()({
  name: 'softmax',
  inferShape: ([input]) => [input],
  gradient: ({ outputs: [output], isLog }, outputGradient, graph) => [
    graph.add(softmaxGradient, [output, outputGradient], { isLog }),
  ],
  toOnnx: ({ inputs: [input], outputs: [output], isLog }, onnx) =>
    onnx.write(output, onnx.node(isLog ? 'LogSoftmax' : 'Softmax', [onnx.read(input, 'plain')], { axis: -1 }), 'plain'),
});

/** Inputs: the softmax's output, and that output's gradient. */
export const softmaxGradient = defineOp<{ isLog: boolean }>()({
  name: 'softmaxGradient',
  inferShape: ([output]) => [output],
});

/** For each sample, [rows, depth] times [depth, columns]. */
export const matmul: OpDefinition<object, 'matmul'> = {
  name: 'matmul',
  inferShape: ([[rows], [, columns]]) => [[rows, columns]],
  gradient: ({ inputs: [left, right] }, outputGradient, graph) => [
    graph.needsGradient(left) ? graph.add(matmul, [outputGradient, permuted(right, [1, 0], graph)], {}) : undefined,
    graph.needsGradient(right) ? graph.add(matmul, [permuted(left, [1, 0], graph), outputGradient], {}) : undefined,
  ],
  toOnnx: ({ inputs, outputs: [output] }, onnx) =>
    onnx.write(
      output,
      onnx.node(
        'MatMul',
        inputs.map((input) => onnx.read(input, 'plain')),
      ),
      'plain',
    ),
};
