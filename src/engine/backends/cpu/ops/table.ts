// The CPU backend as a table: the graph rewrites that its kernels support, and a kernel for each operation.

import type { Rewrite } from '../../../graph/fusion.js';
import { batchNormWithActivation, convWithMaxPool, explicitPadding, poolBeforeRelu } from '../../../graph/fusion.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import { activationCode } from '../../../graph/ops/activation.js';
import { concatenationCopies, paddingCopy } from '../../../graph/ops/strided-copy.js';
import { batchNorm, batchNormGradient } from './batch-norm.js';
import type { CpuKernels } from './context.js';
import { biasGradient, conv, convGradient, needsExplicitPadding } from './conv.js';

export const CPU_REWRITES: Rewrite[] = [
  poolBeforeRelu,
  // The pool's windows must not overlap.
  convWithMaxPool((_, { window }) => window.strideY >= window.height && window.strideX >= window.width),
  batchNormWithActivation((_, { activation }) => activation === 'relu'),
  explicitPadding(needsExplicitPadding),
];

export const CPU_KERNELS: CpuKernels = {
  conv,
  convGradient,
  biasGradient,
  batchNorm,
  batchNormGradient,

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

  activation(node, { inputs: [input], outputs: [output] }, { heap }) {
    const [kind, size] = [activationCode(node.activation), lengthOf(node.inputs[0])];
    return ({ samples }) => heap.kernels.activate({ kind, count: samples * size, input, output });
  },

  activationGradient(node, { inputs: [input, output, outputGradient], outputs: [result] }, { heap }) {
    const [kind, size] = [activationCode(node.activation), lengthOf(node.inputs[0])];
    return ({ samples }) =>
      heap.kernels.activateBackward({ kind, count: samples * size, input, output, outputGradient, result });
  },

  add(node, { inputs: [first, second], outputs: [sum] }, { heap }) {
    const size = lengthOf(node.inputs[0]);
    return ({ samples }) => heap.kernels.add({ count: samples * size, first, second, sum });
  },

  dropout({ inputs: [value], rate, purpose }, { inputs: [input], outputs: [output] }, { heap, capacity, memo }) {
    const keys = memo.get(['keys'], () => heap.allocate(capacity));
    const size = lengthOf(value);
    return ({ samples, training }) => {
      const streams = keys.view(Int32Array);
      for (let i = 0; training && i < samples; i++) streams[i] = training.keyOf(purpose, i);
      heap.kernels.dropOut({ samples, size, rate, keys, input, output });
    };
  },

  pad(node, { inputs: [inner], outputs: [outer] }, { heap }) {
    const copy = paddingCopy(node);
    return ({ samples }) => {
      heap.kernels.clear({ count: samples * copy.outerSize, values: outer });
      heap.kernels.stridedCopy({ ...copy, samples, extracts: 0, inner, outer });
    };
  },

  concatenate(node, { inputs, outputs: [outer] }, { heap }) {
    const copies = concatenationCopies(node);
    return ({ samples }) => {
      for (const [index, copy] of copies.entries())
        heap.kernels.stridedCopy({ ...copy, samples, extracts: 0, inner: inputs[index], outer });
    };
  },

  extract({ copy }, { inputs: [outer], outputs: [inner] }, { heap }) {
    return ({ samples }) => heap.kernels.stridedCopy({ ...copy, samples, extracts: 1, inner, outer });
  },
};
