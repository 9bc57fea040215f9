// The kernels that read or write through strided views.

import { lengthOf } from '../../../graph/op.js';
import { CHAIN } from '../../../graph/ops/chain.js';
import { leavesZeros } from '../../../graph/ops/strided-copy.js';
import type { StridedView } from '../../../graph/strided-view.js';
import { coveredLength, MAX_AXES, viewLength, viewOf, viewReach } from '../../../graph/strided-view.js';
import { type BufferView, refuseCall } from '../buffer-view.js';
import type { Heap } from '../heap.js';
import type { CpuKernels } from './context.js';

/** The words of a `View` in kernels/views.h, and of a `Step` in kernels/chain.c. */
const VIEW_WORDS = 1 + 2 * MAX_AXES;
const STEP_WORDS = 6;

export const gather: CpuKernels['gather'] = (
  { inputs: [input], view },
  { inputs: [from], outputs: [to] },
  { heap },
) => {
  const args = { ...viewArguments(view, heap), fromStride: lengthOf(input), from, to };
  return ({ samples }) => heap.kernels.gather({ ...args, samples });
};

export const parameter: CpuKernels['parameter'] = ({ tensor }, { outputs: [to] }, { heap, weightsOf }) => {
  const view = viewOf([{ size: tensor.size, stride: 1 }]);
  const args = { ...viewArguments(view, heap), fromStride: 0, from: weightsOf(tensor), to };
  return ({ samples }) => heap.kernels.gather({ ...args, samples });
};

export const scatter: CpuKernels['scatter'] = (node, { inputs, outputs: [to] }, { heap }) => {
  const toSize = lengthOf(node);
  const adds = Number(node.views.some((view) => coveredLength(view) < viewLength(view)));
  const clears = adds || leavesZeros(node);
  const parts = node.views.map((view, index) => ({
    ...viewArguments(view, heap),
    toSize,
    adds,
    from: inputs[index],
    to,
  }));
  return ({ samples }) => {
    if (clears) heap.kernels.clear({ count: samples * toSize, values: to });
    for (const part of parts) heap.kernels.scatter({ ...part, samples });
  };
};

export const chain: CpuKernels['chain'] = (
  node,
  { inputs: [in0, in1, in2, in3], outputs: [out0, out1, out2, out3] },
  { heap },
) => {
  const size = viewLength(node.views[0]);
  const sizes = node.inputs.map(lengthOf);
  if (node.views.some((view, index) => viewReach(view) > sizes[index])) refuseCall('a view outside its input');
  const [size0, size1 = 0, size2 = 0, size3 = 0] = sizes;
  const views = packViews(node.views, CHAIN.inputs, heap);
  const stepCount = node.steps.length;
  const steps = heap.allocate(stepCount * STEP_WORDS);
  for (const [index, { formula, x, y, g, output, parameter }] of node.steps.entries()) {
    steps.view(Int32Array).set([formula, x, y, g, output], index * STEP_WORDS);
    steps.floats()[(index + 1) * STEP_WORDS - 1] = parameter;
  }
  const args = {
    samples: 0,
    size,
    stepCount,
    steps,
    views,
    size0,
    size1,
    size2,
    size3,
    in0,
    in1,
    in2,
    in3,
    out0,
    out1,
    out2,
    out3,
  };
  return ({ samples }) => {
    args.samples = samples;
    heap.kernels.runChain(args);
  };
};

function viewArguments(view: StridedView, heap: Heap) {
  return { view: packViews([view], 1, heap), size: viewLength(view), reach: viewReach(view) };
}

function packViews(views: readonly StridedView[], capacity: number, heap: Heap): BufferView {
  const buffer = heap.allocate(capacity * VIEW_WORDS);
  const words = views.flatMap(({ offset, axes }) => {
    const all = [...Array(MAX_AXES - axes.length).fill({ size: 1, stride: 0 }), ...axes] as StridedView['axes'];
    return [offset, ...all.map(({ size }) => size), ...all.map(({ stride }) => stride)];
  });
  buffer.view(Int32Array).set(words);
  return buffer;
}
