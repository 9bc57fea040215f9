import type { GraphNode } from '../../../graph/graph.js';
import { imageOf } from '../../../graph/op.js';
import { type BufferView, FLOAT } from '../buffer-view.js';
import type { CpuContext, CpuKernels, Pass } from './context.js';
import { affineOf, sumsOf } from './context.js';

type NormNode = GraphNode<'batchNorm' | 'batchNormGradient'>;

export const batchNorm: CpuKernels['batchNorm'] = (node, { inputs: [input], outputs: [output] }, context) => {
  const { kernels } = context.heap;
  const { usesBatch, totals, argumentsFor } = normalizationOf(node, { input, output }, context);
  if (!usesBatch) return (pass) => kernels.batchNormalize(argumentsFor(pass));
  return {
    totals,
    before: (pass) => kernels.sumMoments(argumentsFor(pass)),
    after(pass) {
      const args = argumentsFor(pass);
      kernels.batchStatistics(args);
      if (pass.training?.isFirst) {
        for (const name of ['mean', 'variance'] as const) sumsOf(node[name], pass)?.floats().set(args[name].floats());
      }
      kernels.batchNormalize(args);
    },
  };
};

export const batchNormGradient: CpuKernels['batchNormGradient'] = (
  node,
  { inputs: [input, gradient], outputs: [result] },
  context,
) => {
  const { kernels } = context.heap;
  const sums: Record<'gammaSums' | 'betaSums', BufferView | undefined> = { gammaSums: undefined, betaSums: undefined };
  const { usesBatch, totals, argumentsFor } = normalizationOf(node, { input, gradient, result, ...sums }, context);
  const before = (pass: Pass): void => {
    const args = argumentsFor(pass);
    args.gammaSums = sumsOf(node.gamma, pass);
    args.betaSums = sumsOf(node.beta, pass);
    kernels.batchNormSums(args);
  };
  if (!result) return before;
  if (usesBatch) return { totals, before, after: (pass) => kernels.batchNormBackward(argumentsFor(pass)) };
  return (pass) => {
    before(pass);
    kernels.batchNormBackward({ ...argumentsFor(pass), totals: undefined });
  };
};

/** What the forward and the backward node have in common. */
function normalizationOf<Buffers>(node: NormNode, buffers: Buffers, context: CpuContext) {
  const { heap, memo, training, weightsOf } = context;
  const { height, width, channels } = imageOf(node.inputs[0]);
  const usesBatch = training && node.mean.role === 'statistic';
  const [mean, variance] = [node.mean, node.variance].map((moving) =>
    usesBatch ? memo.get([moving.name, node.inputs[0].id], () => heap.allocate(channels)) : weightsOf(moving),
  );
  const [gamma, beta] = affineOf(node, channels, context);
  const [rectifies, limit] = [Number(node.activation !== undefined), node.activation === 'relu6' ? 6 : Infinity];
  const { epsilon } = node;
  const totals = heap.allocate((2 * channels * Float64Array.BYTES_PER_ELEMENT) / FLOAT);
  // One object is reused for all calls, since allocating it can take as long as the kernel.
  const args = {
    ...buffers,
    rows: 0,
    batchRows: 0,
    channels,
    rectifies,
    limit,
    epsilon,
    gamma,
    beta,
    mean,
    variance,
    totals,
  };
  return {
    usesBatch,
    totals,
    argumentsFor(pass: Pass): typeof args {
      args.rows = pass.samples * height * width;
      args.batchRows = (pass.training?.batchSize ?? 0) * height * width;
      return args;
    },
  };
}
