// The layer-by-layer path as a table: the launches of each operation.

import type { GraphNode } from '../../../graph/graph.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import { activationCode } from '../../../graph/ops/activation.js';
import type { StridedCopy } from '../../../graph/ops/strided-copy.js';
import { concatenationCopies, paddingCopy } from '../../../graph/ops/strided-copy.js';
import type { Buffers } from '../../../graph/program.js';
import type { Arguments, Launch } from '../launch.js';
import { NULL } from '../structs.js';
import { batchNorm, batchNormGradient } from './batch-norm.js';
import { Columns } from './columns.js';
import type { CudaKernels, LayerContext } from './context.js';
import { divisor, elementwise, geometry } from './context.js';
import { conv, convGradient } from './conv.js';

export const CUDA_KERNELS: CudaKernels = {
  conv,
  convGradient,
  batchNorm,
  batchNormGradient,
  maxPool: pool,
  averagePool: pool,

  biasGradient({ bias, inputs: [value] }, { inputs: [gradient] }, context) {
    const columns = new Columns(imageOf(value), context);
    return [columns.summing(gradient, columns.sumsFor([bias, undefined]), { hasPivot: false })];
  },

  poolGradient(node, { inputs: [outGradient, winners = NULL], outputs: [inGradient] }, { capacity }) {
    const g = geometry(imageOf(node.outputs[0]), imageOf(node.inputs[0]), node.window);
    return [elementwise('poolBackward', capacity * lengthOf(node.outputs[0]), { g, outGradient, winners, inGradient })];
  },

  activation(node, { inputs: [input], outputs: [out] }, { capacity }) {
    const [activation, size] = [activationCode(node.activation), lengthOf(node.inputs[0])];
    return [elementwise('activationForward', capacity * size, { size, activation, in: input, out })];
  },

  activationGradient(node, { inputs: [input, , outGradient], outputs: [inGradient] }, { capacity }) {
    const [activation, size] = [activationCode(node.activation), lengthOf(node.inputs[0])];
    return [
      elementwise('activationBackward', capacity * size, { size, activation, in: input, outGradient, inGradient }),
    ];
  },

  add(node, { inputs: [first, second], outputs: [sum] }, { capacity }) {
    const size = lengthOf(node.inputs[0]);
    return [elementwise('addTensors', capacity * size, { size, first, second, sum })];
  },

  dropout({ inputs: [value], purpose, rate }, { inputs: [from], outputs: [to] }, { capacity, feed }) {
    const size = lengthOf(value);
    return [elementwise('dropOut', capacity * size, { feed, size: divisor(size), purpose, rate, from, to })];
  },

  pad(node, { inputs: [inner], outputs: [outer] }, context) {
    const size = lengthOf(node.outputs[0]);
    const clear = elementwise('addTensors', context.capacity * size, { size, first: NULL, second: NULL, sum: outer });
    return [clear, stridedCopy(paddingCopy(node), { extracts: 0, inner, outer }, context)];
  },

  concatenate: (node, { inputs, outputs: [outer] }, context) =>
    concatenationCopies(node).map((copy, index) =>
      stridedCopy(copy, { extracts: 0, inner: inputs[index], outer }, context),
    ),

  extract: ({ copy }, { inputs: [outer], outputs: [inner] }, context) => [
    stridedCopy(copy, { extracts: 1, inner, outer }, context),
  ],
};

function pool(
  node: GraphNode<'maxPool' | 'averagePool'>,
  { inputs: [input], outputs: [out, winners = NULL] }: Buffers<bigint>,
  { capacity }: LayerContext,
): Launch[] {
  const g = geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  return [elementwise('poolForward', capacity * lengthOf(node.outputs[0]), { g, in: input, out, winners })];
}

function stridedCopy(
  { rows, rowLength, ...place }: StridedCopy,
  args: Omit<Arguments<'stridedCopy'>, 'copy'>,
  { capacity }: LayerContext,
): Launch {
  const copy = { rows: divisor(rows), rowLength: divisor(rowLength), ...place };
  return elementwise('stridedCopy', capacity * rows * rowLength, { copy, ...args });
}
