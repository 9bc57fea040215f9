// A kernel for each operation that a lowered inference graph can have.

import type { KernelOpName } from '../engine/graph/graph.js';
import { rowsOf } from '../engine/graph/op.js';
import { broadcastView, type StridedView, viewLength } from '../engine/graph/strided-view.js';
import { ACTIVATION_FORMULAS, OPERATOR_FORMULAS } from './formulas.js';
import { type Kernel, weightsOr } from './kernel.js';
import { conv, convTranspose, depthwiseConv, pool } from './window-kernels.js';

/** Elementwise nodes run one by one here, not as chains. */
type InferenceOp =
  Exclude<KernelOpName, `${string}Gradient` | 'dropout' | 'random' | 'chain'> | 'activation' | 'binary';

/** The index in the tensor of each of the view's elements. */
function indicesOf(view: StridedView): Int32Array {
  return new Int32Array(viewLength(view)).map((_, element) => {
    let [index, rest] = [view.offset, element];
    for (let axis = view.axes.length - 1; axis >= 0; axis--) {
      const { size, stride } = view.axes[axis];
      index += (rest % size) * stride;
      rest = Math.floor(rest / size);
    }
    return index;
  });
}

export const KERNELS: { [Name in InferenceOp]: Kernel<Name> } = {
  conv,
  convTranspose,
  depthwiseConv,
  maxPool: pool,
  averagePool: pool,

  activation({ activation, parameter = 0 }, { inputs: [input], output }) {
    const [formula, p] = [ACTIVATION_FORMULAS[activation], Math.fround(parameter)];
    return () => {
      for (let i = 0; i < output.length; i++) output[i] = formula(input[i], p);
    };
  },

  binary(node, { inputs: [x, y], output }) {
    const formula = OPERATOR_FORMULAS[node.operator];
    const [inX, inY] = node.inputs.map(({ dims }) => indicesOf(broadcastView(dims, node.outputs[0].dims)));
    return () => {
      for (let i = 0; i < output.length; i++) output[i] = formula(x[inX[i]], y[inY[i]]);
    };
  },

  parameter:
    ({ tensor }, { output, weightsOf }) =>
    () =>
      output.set(weightsOf(tensor)),

  gather({ view }, { inputs: [input], output }) {
    const indices = indicesOf(view);
    return () => {
      for (let i = 0; i < output.length; i++) output[i] = input[indices[i]];
    };
  },

  scatter({ views }, { inputs, output }) {
    const places = views.map(indicesOf);
    return () => {
      output.fill(0);
      for (const [part, indices] of places.entries()) {
        for (let i = 0; i < indices.length; i++) output[indices[i]] += inputs[part][i];
      }
    };
  },

  batchNorm(node, operands) {
    const {
      inputs: [input],
      output,
      weightsOf,
    } = operands;
    const mean = weightsOf(node.mean);
    const [gamma, beta] = [
      weightsOr(1, mean.length, node.gamma, operands),
      weightsOr(0, mean.length, node.beta, operands),
    ];
    const scale = Float64Array.from(
      weightsOf(node.variance),
      (variance, c) => gamma[c] / Math.sqrt(variance + node.epsilon),
    );
    return () => {
      for (let at = 0; at < output.length; at += mean.length) {
        for (let c = 0; c < mean.length; c++) output[at + c] = (input[at + c] - mean[c]) * scale[c] + beta[c];
      }
    };
  },

  layerNorm(node, operands) {
    const {
      inputs: [input],
      output,
    } = operands;
    const { width } = rowsOf(node.inputs[0]);
    const [gamma, beta] = [weightsOr(1, width, node.gamma, operands), weightsOr(0, width, node.beta, operands)];
    return () => {
      for (let at = 0; at < output.length; at += width) {
        const row = input.subarray(at, at + width);
        const mean = row.reduce((sum, value) => sum + value, 0) / width;
        const variance = row.reduce((sum, value) => sum + (value - mean) * (value - mean), 0) / width;
        const scale = 1 / Math.sqrt(variance + node.epsilon);
        for (let c = 0; c < width; c++) output[at + c] = (row[c] - mean) * scale * gamma[c] + beta[c];
      }
    };
  },

  softmax(node, { inputs: [input], output }) {
    const { width } = rowsOf(node.inputs[0]);
    return () => {
      for (let at = 0; at < output.length; at += width) {
        const row = input.subarray(at, at + width);
        const largest = row.reduce((most, value) => Math.max(most, value));
        const logSum = largest + Math.log(row.reduce((sum, value) => sum + Math.exp(value - largest), 0));
        for (let c = 0; c < width; c++) output[at + c] = node.isLog ? row[c] - logSum : Math.exp(row[c] - logSum);
      }
    };
  },

  matmul(node, { inputs: [left, right], output }) {
    const [depth, columns] = node.inputs[1].dims;
    return () => {
      for (let at = 0; at < output.length; at++) {
        const row = Math.floor(at / columns) * depth;
        let sum = 0;
        for (let k = 0; k < depth; k++) sum += left[row + k] * right[k * columns + (at % columns)];
        output[at] = sum;
      }
    };
  },
};
