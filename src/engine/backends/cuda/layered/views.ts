// The launches of layers-views.cuh.

import { product } from '../../../core/math.js';
import { lengthOf } from '../../../graph/op.js';
import { leavesZeros } from '../../../graph/ops/strided-copy.js';
import type { StridedView } from '../../../graph/strided-view.js';
import { axesOf, viewLength } from '../../../graph/strided-view.js';
import * as device from '../kernels.generated.js';
import { type Launch, launchOf } from '../launch.js';
import { advance, type Fields, NULL, Struct } from '../structs.js';
import type { CudaKernels, LayerContext } from './context.js';
import { addressOf, divisor, elementwise } from './context.js';

type SharedAxis = Record<'size' | 'fromStride' | 'toStride', number>;

interface Tensors extends Record<'fromSize' | 'toSize', number>, Record<'from' | 'to', bigint> {}

export const gather: CudaKernels['gather'] = (
  { inputs: [input], view },
  { inputs: [from], outputs: [to] },
  context,
) => {
  const tensors = { from: advance(from, view.offset), fromSize: lengthOf(input), to, toSize: viewLength(view) };
  return [stridedSum(readingAxes(view), tensors, context)];
};

export const parameter: CudaKernels['parameter'] = ({ tensor }, { outputs: [to] }, context) => [
  stridedSum(
    wholeAxis(tensor.size),
    { from: addressOf(tensor, context), fromSize: 0, to, toSize: tensor.size },
    context,
  ),
];

export const scatter: CudaKernels['scatter'] = (node, { inputs, outputs: [to] }, context) => {
  const toSize = lengthOf(node);
  const clearing = leavesZeros(node)
    ? [stridedSum(wholeAxis(toSize), { from: NULL, fromSize: 0, to, toSize }, context)]
    : [];
  const writing = node.views.map((view, index) => {
    const axes = readingAxes(view).map(({ size, fromStride, toStride }) => ({
      size,
      fromStride: toStride,
      toStride: fromStride,
    }));
    return stridedSum(
      axes,
      { from: inputs[index], fromSize: viewLength(view), to: advance(to, view.offset), toSize },
      context,
    );
  });
  return [...clearing, ...writing];
};

export const chain: CudaKernels['chain'] = (node, buffers, context) => {
  const { arena, capacity } = context;
  const size = viewLength(node.views[0]);
  const inputs = node.inputs.map((input, index) => ({
    values: buffers.inputs[index],
    size: lengthOf(input),
    broadcast: walkOf(lengthOf(input) < size ? readingAxes(node.views[index]) : [], context),
  }));
  const steps = node.steps.map((step) => ({ ...step, out: buffers.outputs[step.output] ?? NULL }));
  const args = {
    size,
    ...{ inputs: arena.copyOf(new Struct(device.ChainInput).pack(inputs)), inputCount: inputs.length },
    ...{ steps: arena.copyOf(new Struct(device.ChainStep).pack(steps)), stepCount: steps.length },
  };
  const blocks = Math.ceil((capacity * size) / (device.CHAIN_THREADS * device.CHAIN_ELEMENTS));
  return [launchOf('runChain', args, { program: 'layers', blocks: [blocks] })];
};

/** From a view to a tensor that has its elements in order. */
function readingAxes({ axes }: StridedView): SharedAxis[] {
  const inOrder = axesOf(axes.map(({ size }) => size));
  return axes.map(({ size, stride }, index) => ({ size, fromStride: stride, toStride: inOrder[index].stride }));
}

function wholeAxis(size: number): SharedAxis[] {
  return [{ size, fromStride: 1, toStride: 1 }];
}

/** It sums along the axes that do not move in the result. */
function stridedSum(axes: SharedAxis[], tensors: Tensors, context: LayerContext): Launch {
  const [kept, summed] = [axes.filter(({ toStride }) => toStride > 0), axes.filter(({ toStride }) => toStride === 0)];
  const [results, terms] = [kept, summed].map((some) => product(some.map(({ size }) => size)));
  const args = { ...tensors, kept: walkOf(kept, context), summed: walkOf(summed, context), terms };
  return elementwise('stridedSum', context.capacity * results, args);
}

function walkOf(axes: SharedAxis[], { arena }: LayerContext): Fields<typeof device.Walk> {
  const packed = new Struct(device.Axis).pack(axes.toReversed().map((axis) => ({ ...axis, size: divisor(axis.size) })));
  return { axes: axes.length > 0 ? arena.copyOf(packed) : NULL, count: axes.length };
}
