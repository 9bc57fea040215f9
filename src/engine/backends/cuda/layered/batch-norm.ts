import type { Rewrite } from '../../../graph/fusion.js';
import { batchNormWithActivation, batchNormWithMaxPool } from '../../../graph/fusion.js';
import type { GraphNode } from '../../../graph/graph.js';
import { imageOf } from '../../../graph/op.js';
import { activationCode } from '../../../graph/ops/activation.js';
import type { AcrossRanks, BatchShare, DeviceMemory } from '../launch.js';
import { advance, NULL } from '../structs.js';
import { Columns } from './columns.js';
import type { CudaKernels, KernelChoice, LayerContext } from './context.js';
import { addressOf, divisor } from './context.js';

type NormNode = GraphNode<'batchNorm' | 'batchNormGradient'>;

const POOL_SIDE = 2;

/** Fuses an activation and then a 2 x 2 pool into batch normalization, so the intermediate values are never stored. */
export function batchNormRewrites(choice: KernelChoice): Rewrite[] {
  const canPool = !choice.variants.includes('no-pooled-batch-norm');
  return [batchNormWithActivation(() => true), batchNormWithMaxPool((norm) => canPool && isWide(norm, choice))];
}

/** Whether it is a batch normalization whose threads take four channels each. Only those can pool, or write bf16. */
export function isWide(node: GraphNode, { variants }: KernelChoice): boolean {
  if ((node.op !== 'batchNorm' && node.op !== 'batchNormGradient') || variants.includes('no-wide-batch-norm'))
    return false;
  return node.mean.size % 4 === 0 && (node.activation ?? 'relu') === 'relu';
}

export const batchNorm: CudaKernels['batchNorm'] = (node, { inputs: [input], outputs: [values] }, context) => {
  const { columns, layer, variant, usesBatch } = normalizationOf(node, context);
  const out = { values, areRounded: Number(context.rounded.has(node.outputs[0].id)) };
  const normalize = (parts: bigint, report: bigint) =>
    columns.launch('normalizeForward', variant, { layer, in: input, parts, report, out });
  if (!usesBatch) return [normalize(NULL, NULL)];
  const moments = columns.sumsFor([undefined], 2);
  const report = context.arena.zeros(2 * columns.sumStride);
  for (const [i, tensor] of [node.mean, node.variance].entries()) {
    context.parts.set({ tensor, terms: advance(report, i * columns.sumStride), stride: 0, count: 1 });
  }
  const exchange: AcrossRanks['exchange'] = (device, share) => {
    const statistics = batchStatistics(device, share, { columns, input, moments });
    for (const [i, address] of [layer.mean, layer.variance].entries()) {
      device.upload(address, statistics[i]);
      // The ranks' reports are added up, so only the first one holds the value.
      const reported = share.rank === 0 ? statistics[i] : new Float32Array(layer.channels);
      device.upload(advance(report, i * columns.sumStride), reported);
    }
  };
  return [
    columns.summing(input, moments, { hasPivot: true }),
    { ...normalize(moments, report), acrossRanks: { exchange, launch: normalize(NULL, NULL) } },
  ];
};

export const batchNormGradient: CudaKernels['batchNormGradient'] = (
  node,
  { inputs: [input, outGradient], outputs: [values] },
  context,
) => {
  const { columns, layer, variant, usesBatch } = normalizationOf(node, context);
  const common = { layer, in: input, outGradient };
  const sums = columns.sumsFor([node.beta, node.gamma]);
  const summing = columns.launch('normalizeSums', variant, { ...common, parts: sums });
  if (!values) return [summing];
  const inGradient = { values, areRounded: Number(context.rounded.has(node.outputs[0].id)) };
  const backward = (parts: bigint) => columns.launch('normalizeBackward', variant, { ...common, parts, inGradient });
  if (!usesBatch) return [summing, backward(NULL)];
  // `sums` must remain this rank's own, as they are the gradients of gamma and beta. The whole batch's sums go into the
  // first part of this buffer.
  const batchSums = context.arena.zeros(columns.blocks[0] * 2 * columns.sumStride);
  const exchange: AcrossRanks['exchange'] = (device, { samples, batchSize, sum }) => {
    const totals = sum(columns.downloadSums(device, sums));
    // The kernel divides by this rank's rows, not by the batch's.
    for (const [i, values] of halvesOf(totals).entries()) {
      const scaled = Float32Array.from(values, (total) => (total * samples) / batchSize);
      device.upload(advance(batchSums, i * columns.sumStride), scaled);
    }
  };
  return [summing, { ...backward(sums), acrossRanks: { exchange, launch: backward(batchSums) } }];
};

/** The mean and the biased variance of all ranks' `input`. Each rank's `moments` are relative to its own first row. */
function batchStatistics(
  device: DeviceMemory,
  { samples, batchSize, sum }: BatchShare,
  { columns, input, moments }: { columns: Columns; input: bigint; moments: bigint },
): Float32Array[] {
  const { height, width, channels } = columns.shape;
  const [rows, batchRows] = [samples, batchSize].map((count) => count * height * width);
  const own = columns.downloadSums(device, moments);
  const pivots = device.download(input, new Float32Array(rows > 0 ? channels : 0));
  for (const [c, pivot] of pivots.entries()) {
    own[channels + c] += 2 * pivot * own[c] + rows * pivot * pivot;
    own[c] += rows * pivot;
  }
  const [means, squares] = halvesOf(sum(own).map((total) => total / batchRows));
  return [Float32Array.from(means), Float32Array.from(squares, (square, c) => Math.max(0, square - means[c] ** 2))];
}

function halvesOf(values: Float64Array): Float64Array[] {
  return [values.subarray(0, values.length / 2), values.subarray(values.length / 2)];
}

/** What the forward and the backward launches have in common. */
function normalizationOf(node: NormNode, context: LayerContext) {
  const shape = imageOf(node.inputs[0]);
  const usesBatch = context.training && node.mean.role === 'statistic';
  const [mean, variance] = [node.mean, node.variance].map((moving) =>
    usesBatch
      ? context.memo.get([moving.name, node.inputs[0].id], () => context.arena.floats(shape.channels))
      : addressOf(moving, context),
  );
  const [cellsDown, cellsAcross] = [shape.height, shape.width].map((side) =>
    divisor(node.pool ? Math.ceil(side / POOL_SIDE) : side),
  );
  const layer = {
    gamma: addressOf(node.gamma, context),
    beta: addressOf(node.beta, context),
    ...{ mean, variance, ...shape, cellsDown, cellsAcross },
    epsilon: node.epsilon,
    activation: activationCode(node.activation),
  };
  const variant = node.pool ? 'Pooled' : isWide(node, context) ? 'Wide' : 'Narrow';
  return { columns: new Columns(shape, context), layer, variant, usesBatch };
}
