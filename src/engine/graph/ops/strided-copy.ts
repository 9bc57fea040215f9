// Padding and concatenation copy each input to its place in a larger output. Their gradient copies it back out.

import { product } from '../../core/math.js';
import type { Dims, OpNode } from '../op.js';
import { defineOp, lengthOf } from '../op.js';

/** A sample of the inner tensor is `rows` runs of `rowLength` floats. In the outer one they start at `offset`, `rowStride` apart. */
export interface StridedCopy {
  rows: number;
  rowLength: number;
  offset: number;
  rowStride: number;
  /** The number of floats in one sample of the outer tensor. */
  outerSize: number;
}

type Padding = Record<'top' | 'bottom' | 'left' | 'right', number>;

export function paddingCopy({ inputs: [input], outputs: [output], top, left }: OpNode<Padding>): StridedCopy {
  const [height, width, channels] = input.dims;
  const rowStride = output.dims[1] * channels;
  return {
    rows: height,
    rowLength: width * channels,
    offset: top * rowStride + left * channels,
    rowStride,
    outerSize: lengthOf(output),
  };
}

/** Returns one copy for each input. */
export function concatenationCopies({ inputs, outputs: [output], axis }: OpNode<{ axis: number }>): StridedCopy[] {
  const [rows, rowStride] = [product(output.dims.slice(0, axis)), product(output.dims.slice(axis))];
  let offset = 0;
  return inputs.map((input) => {
    const rowLength = lengthOf(input) / rows;
    offset += rowLength;
    return { rows, rowLength, offset: offset - rowLength, rowStride, outerSize: lengthOf(output) };
  });
}

/** Surrounds an image with zeros. */
export const pad = defineOp<Padding>()({
  name: 'pad',
  inferShape: ([[height, width, channels]], { top, bottom, left, right }) => [
    [top + height + bottom, left + width + right, channels],
  ],
  gradient: (node, outputGradient, graph) => [
    graph.add(extract, [outputGradient], { copy: paddingCopy(node), dims: node.inputs[0].dims }),
  ],
  toOnnx({ inputs: [input], outputs: [output], top, bottom, left, right }, onnx) {
    const pads = onnx.constant(BigInt64Array.from([0, 0, top, left, 0, 0, bottom, right], BigInt));
    // With +0, onnxruntime folds this into a following pool, which ignores its own padding and so gives another result.
    onnx.write(output, onnx.node('Pad', [onnx.read(input, 'channelsFirst'), pads, onnx.scalar(-0)]), 'channelsFirst');
  },
});

/** `axis` is an index into the dims. */
export const concatenate = defineOp<{ axis: number }>()({
  name: 'concatenate',
  inferShape: (inputs, { axis }) => [
    inputs[0].with(
      axis,
      inputs.reduce((sum, dims) => sum + dims[axis], 0),
    ),
  ],
  gradient: (node, outputGradient, graph) =>
    concatenationCopies(node).map((copy, index) => {
      const input = node.inputs[index];
      return graph.needsGradient(input) ? graph.add(extract, [outputGradient], { copy, dims: input.dims }) : undefined;
    }),
  toOnnx({ inputs, outputs: [output], axis }, onnx) {
    const layout = axis === output.dims.length - 1 ? onnx.layoutOf(inputs[0]) : 'plain';
    const parts = inputs.map((input) => onnx.read(input, layout));
    onnx.write(output, onnx.node('Concat', parts, { axis: layout === 'plain' ? axis + 1 : 1 }), layout);
  },
});

/** Copies the inner tensor, of `dims`, out of its input. */
export const extract = defineOp<{ copy: StridedCopy; dims: Dims }>()({
  name: 'extract',
  inferShape: (_, { dims }) => [dims],
});
