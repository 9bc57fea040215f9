// Operations that move floats. Backends implement only `gather` and `scatter`, which are each other's gradient.

import { product } from '../../core/math.js';
import type { Dims, GraphBuilder, OnnxBuilder, OpDefinition, OpNode, Value } from '../op.js';
import { defineOp, lengthOf } from '../op.js';
import type { StridedView } from '../strided-view.js';
import { axesOf, broadcastView, coveredLength, inverseView, sliceView, viewLength, viewOf } from '../strided-view.js';

/** The result, of `dims`, holds the elements of a view of the input. */
export const gather: OpDefinition<{ view: StridedView; dims: Dims }, 'gather'> = {
  name: 'gather',
  inferShape: (_, { dims }) => [dims],
  gradient({ inputs: [input], view }, outputGradient, graph) {
    const isPermutation = [coveredLength(view), viewLength(view)].every((length) => length === lengthOf(input));
    return [
      isPermutation
        ? graph.add(gather, [outputGradient], { view: inverseView(view), dims: input.dims })
        : graph.add(scatter, [outputGradient], { views: [view], dims: input.dims }),
    ];
  },
};

/** Writes each input to its view of the result. Elements that land on one float are added, and other floats are zero. */
export const scatter: OpDefinition<{ views: StridedView[]; dims: Dims }, 'scatter'> = {
  name: 'scatter',
  inferShape: (_, { dims }) => [dims],
  gradient: ({ inputs, views }, outputGradient, graph) =>
    inputs.map((input, index) =>
      graph.needsGradient(input)
        ? graph.add(gather, [outputGradient], { view: views[index], dims: input.dims })
        : undefined,
    ),
};

/** Whether a scatter's result has floats that no input writes. */
export function leavesZeros({ views, dims }: { views: StridedView[]; dims: Dims }): boolean {
  return views.reduce((sum, view) => sum + coveredLength(view), 0) < product(dims);
}

export type Margins = Record<'top' | 'bottom' | 'left' | 'right', number>;

/** Surrounds an image with zeros. */
export const pad = defineOp<Margins>()({
  name: 'pad',
  inferShape: ([[height, width, channels]], { top, bottom, left, right }) => [
    [top + height + bottom, left + width + right, channels],
  ],
  lower: ({ inputs: [input], outputs: [{ dims }], top, left }, graph) =>
    graph.add(scatter, [input], { views: [sliceView(dims, input.dims, [top, left, 0])], dims }),
  toOnnx({ inputs: [input], outputs: [output], top, bottom, left, right }, onnx) {
    const pads = onnx.integers([0, 0, top, left, 0, 0, bottom, right]);
    // With +0, onnxruntime folds this into a following pool, which ignores its own padding and so gives another result.
    onnx.write(output, onnx.node('Pad', [onnx.read(input, 'channelsFirst'), pads, onnx.scalar(-0)]), 'channelsFirst');
  },
});

export const crop = defineOp<Margins>()({
  name: 'crop',
  inferShape: ([[height, width, channels]], { top, bottom, left, right }) => [
    [height - top - bottom, width - left - right, channels],
  ],
  lower: ({ inputs: [input], outputs: [{ dims }], top, left }, graph) =>
    graph.add(gather, [input], { view: sliceView(input.dims, dims, [top, left, 0]), dims }),
  toOnnx({ inputs: [input], outputs: [output], top, left }, onnx) {
    const [height, width] = output.dims;
    const bounds = [
      [top, left],
      [top + height, left + width],
      [2, 3],
    ].map(onnx.integers);
    onnx.write(output, onnx.node('Slice', [onnx.read(input, 'channelsFirst'), ...bounds]), 'channelsFirst');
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
  lower({ inputs, outputs: [{ dims }], axis }, graph) {
    const start = dims.map(() => 0);
    const views = inputs.map((input) => {
      const view = sliceView(dims, input.dims, start);
      start[axis] += input.dims[axis];
      return view;
    });
    return graph.add(scatter, inputs, { views, dims });
  },
  toOnnx({ inputs, outputs: [output], axis }, onnx) {
    const layout = axis === output.dims.length - 1 ? onnx.layoutOf(inputs[0]) : 'plain';
    const parts = inputs.map((input) => onnx.read(input, layout));
    onnx.write(output, onnx.node('Concat', parts, { axis: layout === 'plain' ? axis + 1 : 1 }), layout);
  },
});

/** Axis i of the result is axis `order[i]` of the input. */
export const permute = defineOp<{ order: readonly number[] }>()({
  name: 'permute',
  inferShape: ([input], { order }) => [order.map((axis) => input[axis])],
  lower: ({ inputs: [input], order }, graph) => permuted(input, order, graph),
  toOnnx: (node, onnx) => writePlain(node, onnx, 'Transpose', [], { perm: [0, ...node.order.map((axis) => axis + 1)] }),
});

/** What `permute` becomes, for the gradient rules, which run after lowering. */
export function permuted(input: Value, order: readonly number[], graph: GraphBuilder): Value {
  const axes = order.map((axis) => axesOf(input.dims)[axis]);
  return graph.add(gather, [input], { view: viewOf(axes), dims: axes.map(({ size }) => size) });
}

/** Repeats each element `factors[axis]` times along each axis, as nearest-neighbour upsampling does. At most three axes. */
export const repeat = defineOp<{ factors: readonly number[] }>()({
  name: 'repeat',
  inferShape: ([input], { factors }) => [input.map((size, axis) => size * factors[axis])],
  lower({ inputs: [input], outputs: [{ dims }], factors }, graph) {
    const axes = axesOf(input.dims).flatMap((axis, index) => [axis, { size: factors[index], stride: 0 }]);
    return graph.add(gather, [input], { view: viewOf(axes), dims });
  },
  toOnnx({ inputs: [input], outputs: [output], factors }, onnx) {
    const layout = input.dims.length === 3 ? 'channelsFirst' : 'plain';
    const scales = Float32Array.of(1, ...(layout === 'plain' ? factors : [factors[2], factors[0], factors[1]]));
    const settings = { mode: 'nearest', coordinate_transformation_mode: 'asymmetric', nearest_mode: 'floor' };
    onnx.write(output, onnx.node('Resize', [onnx.read(input, layout), '', onnx.constant(scales)], settings), layout);
  },
});

/** Sums along an axis, which remains with a size of 1. */
export const sum = defineOp<{ axis: number }>()({
  name: 'sum',
  inferShape: ([input], { axis }) => [input.with(axis, 1)],
  lower: ({ inputs: [input], outputs: [{ dims }] }, graph) => summedTo(dims, input, graph),
  toOnnx: (node, onnx) => writePlain(node, onnx, 'ReduceSum', [onnx.integers([node.axis + 1])]),
});

/** The reverse of broadcasting from `dims`. */
export function summedTo(dims: Dims, value: Value, graph: GraphBuilder): Value {
  return graph.add(scatter, [value], { views: [broadcastView(dims, value.dims)], dims });
}

function writePlain(
  { inputs: [input], outputs: [output] }: OpNode,
  onnx: OnnxBuilder,
  operator: string,
  more: string[],
  attributes = {},
): void {
  onnx.write(output, onnx.node(operator, [onnx.read(input, 'plain'), ...more], attributes), 'plain');
}
