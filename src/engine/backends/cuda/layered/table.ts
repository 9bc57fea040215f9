// The layer-by-layer path as a table: the launches of each operation.

import type { GraphNode } from '../../../graph/graph.js';
import { imageOf, lengthOf, rowsOf } from '../../../graph/op.js';
import { asConvGradient } from '../../../graph/ops/conv.js';
import type { Buffers } from '../../../graph/program.js';
import { isTrained } from '../../../graph/weights.js';
import { WARP } from '../kernels.generated.js';
import type { Launch } from '../launch.js';
import { NULL } from '../structs.js';
import { batchNorm, batchNormGradient } from './batch-norm.js';
import { Columns } from './columns.js';
import type { CudaKernels, LayerContext } from './context.js';
import { addressOf, divisor, elementwise, geometry } from './context.js';
import { conv, convGradient } from './conv.js';
import { depthwiseConv, depthwiseGradient } from './depthwise.js';
import { chain, gather, parameter, scatter } from './views.js';

export const CUDA_KERNELS: CudaKernels = {
  conv,
  convGradient,
  batchNorm,
  batchNormGradient,
  maxPool: pool,
  averagePool: pool,
  depthwiseConv,
  depthwiseGradient,
  chain,
  gather,
  parameter,
  scatter,

  convTranspose: (node, buffers, context) => convGradient(...asConvGradient(node, buffers), context),

  biasGradient({ bias, inputs: [value] }, { inputs: [gradient] }, context) {
    const columns = new Columns(imageOf(value), context);
    return [columns.summing(gradient, columns.sumsFor([bias, undefined]), { hasPivot: false })];
  },

  poolGradient(node, { inputs: [outGradient, winners = NULL], outputs: [inGradient] }, { capacity }) {
    const g = geometry(imageOf(node.outputs[0]), imageOf(node.inputs[0]), node.window);
    return [elementwise('poolBackward', capacity * lengthOf(node.outputs[0]), { g, outGradient, winners, inGradient })];
  },

  layerNorm(node, { inputs: [input], outputs: [out, moments] }, context) {
    const shape = rowsOf(node.inputs[0]);
    const [gamma, beta] = [addressOf(node.gamma, context), addressOf(node.beta, context)];
    const args = { ...shape, epsilon: node.epsilon, in: input, gamma, beta, out, moments };
    return [elementwise('layerNormalize', context.capacity * shape.rows * WARP, args)];
  },

  layerNormGradient(node, { inputs: [input, moments, outGradient], outputs: [inGradient] }, context) {
    const { rows, width } = rowsOf(node.inputs[0]);
    const args = { rows, width, in: input, moments, outGradient, gamma: addressOf(node.gamma, context), inGradient };
    const columns = new Columns({ height: 1, width: rows, channels: width }, context);
    const weights = [node.beta, node.gamma];
    return [
      ...(weights.some(isTrained)
        ? [columns.launch('layerNormSums', '', { ...args, parts: columns.sumsFor(weights) })]
        : []),
      ...(inGradient ? [elementwise('layerNormBackward', context.capacity * rows * WARP, args)] : []),
    ];
  },

  softmax({ inputs: [value], isLog }, { inputs: [input], outputs: [out] }, { capacity }) {
    const args = { ...rowsOf(value), isLog: Number(isLog), in: input, out };
    return [elementwise('softmax', capacity * args.rows * WARP, args)];
  },

  softmaxGradient({ inputs: [value], isLog }, { inputs: [out, outGradient], outputs: [inGradient] }, { capacity }) {
    const args = { ...rowsOf(value), isLog: Number(isLog), out, outGradient, inGradient };
    return [elementwise('softmaxBackward', capacity * args.rows * WARP, args)];
  },

  matmul({ inputs }, { inputs: [left, right], outputs: [product] }, { capacity }) {
    const [[rows, depth], [, columns]] = inputs.map(({ dims }) => dims);
    const args = { rows: divisor(rows), depth, columns: divisor(columns), left, right, product };
    return [elementwise('multiplyMatrices', capacity * rows * columns, args)];
  },

  random({ outputs: [value], purpose, isNormal }, { outputs: [out] }, { capacity, feed }) {
    const size = lengthOf(value);
    return [
      elementwise('drawNoise', capacity * size, {
        feed,
        size: divisor(size),
        purpose,
        isNormal: Number(isNormal),
        out,
      }),
    ];
  },

  dropout({ inputs: [value], purpose, rate }, { inputs: [from], outputs: [to] }, { capacity, feed }) {
    const size = lengthOf(value);
    return [elementwise('dropOut', capacity * size, { feed, size: divisor(size), purpose, rate, from, to })];
  },
};

function pool(
  node: GraphNode<'maxPool' | 'averagePool'>,
  { inputs: [input], outputs: [out, winners = NULL] }: Buffers<bigint>,
  { capacity }: LayerContext,
): Launch[] {
  const g = geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  return [elementwise('poolForward', capacity * lengthOf(node.outputs[0]), { g, in: input, out, winners })];
}
