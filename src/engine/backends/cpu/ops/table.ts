// The CPU backend as a table: the graph rewrites that its kernels support, and a kernel for each operation.

import type { Rewrite } from '../../../graph/fusion.js';
import {
  batchNormIntoConv,
  batchNormWithActivation,
  batchNormWithMaxPool,
  convWithMaxPool,
  explicitPadding,
  poolBeforeRelu,
} from '../../../graph/fusion.js';
import { imageOf, lengthOf, rowsOf } from '../../../graph/op.js';
import { asConvGradient } from '../../../graph/ops/conv.js';
import type { BufferView } from '../buffer-view.js';
import { batchNorm, batchNormGradient } from './batch-norm.js';
import type { CpuContext, CpuKernels, Pass } from './context.js';
import { gammaAndBeta, sumsOf } from './context.js';
import {
  biasGradient,
  conv,
  convGradient,
  depthwiseConv,
  depthwiseGradient,
  needsExplicitPadding,
  suitsSparseGradient,
  suitsWinograd,
} from './conv.js';
import { chain, gather, parameter, scatter } from './views.js';

export const CPU_REWRITES: Rewrite[] = [
  batchNormWithActivation((_, { activation }) => activation === 'relu' || activation === 'relu6'),
  batchNormWithMaxPool(() => true, { keepsExtremes: true }),
  poolBeforeRelu,
  (graph) => convWithMaxPool((conv, pool) => suitsSparseGradient(conv, pool, graph))(graph),
  batchNormIntoConv((_, conv) => suitsWinograd(conv) && !conv.pool),
  explicitPadding(needsExplicitPadding),
];

export const CPU_KERNELS: CpuKernels = {
  conv,
  convGradient,
  biasGradient,
  batchNorm,
  batchNormGradient,
  depthwiseConv,
  depthwiseGradient,
  chain,
  gather,
  parameter,
  scatter,

  convTranspose: (node, buffers, context) => convGradient(...asConvGradient(node, buffers), context),

  maxPool(node, { inputs: [input], outputs: [output, winners] }, { heap }) {
    const g = heap.geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
    return ({ samples }) => heap.kernels.maxPool({ g, samples, input, output, winners });
  },

  averagePool(node, { inputs: [input], outputs: [output] }, { heap }) {
    const g = heap.geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
    return ({ samples }) => heap.kernels.averagePool({ g, samples, input, output });
  },

  poolGradient(node, { inputs: [gradient, winners], outputs: [result] }, { heap }) {
    const g = heap.geometry(imageOf(node.outputs[0]), imageOf(node.inputs[0]), node.window);
    return ({ samples }) => heap.kernels.poolBackward({ g, samples, gradient, winners, result });
  },

  layerNorm(node, { inputs: [input], outputs: [output, moments] }, context) {
    const { rows, width } = rowsOf(node.inputs[0]);
    const [gamma, beta] = gammaAndBeta(node, width, context);
    const { epsilon } = node;
    return ({ samples }) =>
      context.heap.kernels.layerNormalize({
        rows: samples * rows,
        width,
        epsilon,
        input,
        gamma,
        beta,
        output,
        moments,
      });
  },

  layerNormGradient(node, { inputs: [input, moments, gradient], outputs: [result] }, context) {
    const { rows, width } = rowsOf(node.inputs[0]);
    const [gamma] = gammaAndBeta(node, width, context);
    return (pass) => {
      const [gammaSums, betaSums] = [sumsOf(node.gamma, pass), sumsOf(node.beta, pass)];
      context.heap.kernels.layerNormBackward({
        rows: pass.samples * rows,
        width,
        input,
        gamma,
        moments,
        gradient,
        gammaSums,
        betaSums,
        result,
      });
    };
  },

  softmax({ inputs: [value], isLog }, { inputs: [input], outputs: [output] }, { heap }) {
    const { rows, width } = rowsOf(value);
    return ({ samples }) => heap.kernels.softmax({ rows: samples * rows, width, isLog: Number(isLog), input, output });
  },

  softmaxGradient({ inputs: [value], isLog }, { inputs: [output, gradient], outputs: [result] }, { heap }) {
    const { rows, width } = rowsOf(value);
    return ({ samples }) =>
      heap.kernels.softmaxBackward({ rows: samples * rows, width, isLog: Number(isLog), output, gradient, result });
  },

  matmul({ inputs }, { inputs: [left, right], outputs: [product] }, { heap }) {
    const [[rows, depth], [, columns]] = inputs.map(({ dims }) => dims);
    return ({ samples }) => heap.kernels.multiplyMatrices({ samples, rows, depth, columns, left, right, product });
  },

  dropout({ inputs: [value], rate, purpose }, { inputs: [input], outputs: [output] }, context) {
    const [size, keysFor] = [lengthOf(value), streamsOf(purpose, context)];
    return (pass) =>
      context.heap.kernels.dropOut({ samples: pass.samples, size, rate, keys: keysFor(pass), input, output });
  },

  random({ outputs: [value], isNormal, purpose }, { outputs: [output] }, context) {
    const [size, keysFor] = [lengthOf(value), streamsOf(purpose, context)];
    return (pass) =>
      context.heap.kernels.drawNoise({
        samples: pass.samples,
        size,
        isNormal: Number(isNormal),
        keys: keysFor(pass),
        output,
      });
  },
};

/** Returns a function that lists the random stream of each of a pass's samples. */
function streamsOf(purpose: number, { heap, capacity, memo }: CpuContext): (pass: Pass) => BufferView {
  const keys = memo.get(['keys'], () => heap.allocate(capacity));
  return ({ samples, training }) => {
    const streams = keys.view(Int32Array);
    for (let i = 0; training && i < samples; i++) streams[i] = training.keyOf(purpose, i);
    return keys;
  };
}
