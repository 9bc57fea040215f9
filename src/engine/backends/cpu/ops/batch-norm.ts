import type { Value } from '../../../graph/op.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import type { BatchNormAttributes } from '../../../graph/ops/batch-norm.js';
import { type BufferView, FLOAT } from '../buffer-view.js';
import type { CpuContext, CpuKernels, NodeCode, Pass } from './context.js';
import { gammaAndBeta, sumsOf } from './context.js';

export const batchNorm: CpuKernels['batchNorm'] = (node, { inputs: [input], outputs: [output, extremes] }, context) => {
  const { kernels } = context.heap;
  const { affine, gamma } = stateOf(node, node.inputs[0], context);
  const { height, width, channels } = imageOf(node.inputs[0]);
  const rowsEach = lengthOf(node.outputs[0]) / channels;
  const normalize = ({ samples }: Pass): void =>
    kernels.batchNormalize({ rows: samples * rowsEach, channels, input: extremes ?? input, affine, output });
  // The pool needs no statistics, so it runs first, while the input is still in the cache.
  const pool =
    extremes &&
    (({ samples }: Pass) => kernels.poolExtremes({ samples, height, width, channels, gamma, input, extremes }));
  return withStatistics(node, node.inputs[0], input, context, { before: pool, after: normalize });
};

/** Code that fills the layer's `affine` between `before` and `after`, with the batch's statistics where it uses those. */
export function withStatistics(
  layer: BatchNormAttributes,
  value: Value,
  input: BufferView,
  context: CpuContext,
  { before, after }: { before?(pass: Pass): void; after(pass: Pass): void },
): NodeCode {
  const { kernels } = context.heap;
  const { totals, ...state } = stateOf(layer, value, context);
  const { channels, rowsEach } = state;
  const limit = layer.activation === undefined ? 0 : layer.activation === 'relu6' ? 6 : Infinity;
  // One object is reused for all calls, since allocating it can take as long as the kernel.
  const args = { ...state, limit, batchRows: 0, totals: state.usesBatch ? totals : undefined };
  if (!state.usesBatch) {
    return (pass) => {
      before?.(pass);
      kernels.prepareNormalizer(args);
      after(pass);
    };
  }
  return {
    totals,
    before(pass) {
      kernels.sumMoments({ rows: pass.samples * rowsEach, channels, input, totals });
      before?.(pass);
    },
    after(pass) {
      args.batchRows = (pass.training?.batchSize ?? 0) * rowsEach;
      kernels.prepareNormalizer(args);
      if (pass.training?.isFirst) {
        for (const name of ['mean', 'variance'] as const) sumsOf(layer[name], pass)?.floats().set(state[name].floats());
      }
      after(pass);
    },
  };
}

export const batchNormGradient: CpuKernels['batchNormGradient'] = (
  node,
  { inputs: [input, gradient, extremes], outputs: [result] },
  context,
) => {
  const { kernels } = context.heap;
  const { totals, usesBatch, rowsEach, channels, epsilon, mean, variance, affine } = stateOf(
    node,
    node.inputs[0],
    context,
  );
  const gradientSize = lengthOf(node.inputs[1]);
  const before = (pass: Pass): void => {
    const [gammaSums, betaSums] = [sumsOf(node.gamma, pass), sumsOf(node.beta, pass)];
    const rows = (pass.samples * gradientSize) / channels;
    kernels.batchNormSums({
      rows,
      channels,
      epsilon,
      input: extremes ?? input,
      mean,
      variance,
      affine,
      gradient,
      totals,
      gammaSums,
      betaSums,
    });
  };
  if (!result) return before;
  const buffers = { input, gradient, extremes, result, mean, variance, affine, totals: usesBatch ? totals : undefined };
  const args = { ...imageOf(node.inputs[0]), ...buffers, gradientSize, epsilon, samples: 0, batchRows: 0 };
  const after = (pass: Pass): void => {
    args.samples = pass.samples;
    args.batchRows = (pass.training?.batchSize ?? 0) * rowsEach;
    kernels.batchNormBackward(args);
  };
  if (usesBatch) return { totals, before, after };
  return (pass) => {
    before(pass);
    after(pass);
  };
};

/** What the forward and the backward code of one use of a layer have in common. Only `totals` is the caller's own. */
export function stateOf(layer: BatchNormAttributes, input: Value, context: CpuContext) {
  const { heap, memo, training, weightsOf } = context;
  const { height, width, channels } = imageOf(input);
  const usesBatch = training && layer.mean.role === 'statistic';
  const shared = memo.get([layer.mean.name, input.id], () => {
    const [mean, variance] = [layer.mean, layer.variance].map((moving) =>
      usesBatch ? heap.allocate(channels) : weightsOf(moving),
    );
    const [gamma, beta] = gammaAndBeta(layer, channels, context);
    return { mean, variance, gamma, beta, affine: heap.allocate(4 * channels) };
  });
  const totals = heap.allocate((2 * channels * Float64Array.BYTES_PER_ELEMENT) / FLOAT);
  return { ...shared, usesBatch, channels, rowsEach: height * width, epsilon: layer.epsilon, totals };
}
