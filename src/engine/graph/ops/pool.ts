// Pooling. Padding is ignored by both the maximum and the average. Among equal maxima, the first is chosen.

import type { Dims, OnnxAttributes, OnnxBuilder, OpNode } from '../op.js';
import { defineOp } from '../op.js';
import type { SlidingWindow } from '../window.js';
import { onnxWindow, windowPositions } from '../window.js';

export interface PoolAttributes {
  window: SlidingWindow;
}

function pooledDims(input: Dims, window: SlidingWindow): Dims {
  return [...windowPositions(input, window), input[2]];
}

function poolToOnnx(operator: string, attributes: OnnxAttributes = {}) {
  return ({ inputs: [input], outputs: [output], window }: OpNode<PoolAttributes>, onnx: OnnxBuilder): void => {
    const result = onnx.node(operator, [onnx.read(input, 'channelsFirst')], { ...onnxWindow(window), ...attributes });
    onnx.write(output, result, 'channelsFirst');
  };
}

/** The second output holds the index of each maximum, in a backend-specific format. */
export const maxPool = defineOp<PoolAttributes>()({
  name: 'maxPool',
  inferShape: ([input], { window }) => [pooledDims(input, window), pooledDims(input, window)],
  gradient: ({ inputs: [input], outputs: [, indices], window }, outputGradient, graph) => [
    graph.add(poolGradient, [outputGradient, indices], { window, dims: input.dims }),
  ],
  toOnnx: poolToOnnx('MaxPool'),
});

export const averagePool = defineOp<PoolAttributes>()({
  name: 'averagePool',
  inferShape: ([input], { window }) => [pooledDims(input, window)],
  gradient: ({ inputs: [input], window }, outputGradient, graph) => [
    graph.add(poolGradient, [outputGradient], { window, dims: input.dims }),
  ],
  toOnnx: poolToOnnx('AveragePool', { count_include_pad: 0 }),
});

/** Inputs: the output's gradient and, for a max-pool, the indices. `dims` are those of the pool's input. */
export const poolGradient = defineOp<PoolAttributes & { dims: Dims }>()({
  name: 'poolGradient',
  inferShape: (_, { dims }) => [dims],
});
