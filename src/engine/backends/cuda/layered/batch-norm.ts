import { sameShape } from '../../../core/shape.js';
import { type Group, lastOf } from '../../../model/fusion.js';
import type { BatchNormLayer, Layer, PoolLayer } from '../../../model/plan.js';
import { Activation } from '../kernels.generated.js';
import { advance, NULL } from '../structs.js';
import { Columns } from './columns.js';
import { addressOf, divisor, type KernelChoice, type LayerContext, type Operation } from './operation.js';

const POOL_SIDE = 2;

/** Batch normalization takes in an activation and then a small pool, so that what lies between them is never stored. */
export function joinsBatchNorm(group: Group, next: Layer, choice: KernelChoice): boolean {
  if (group[0].type !== 'batchNorm') return false;
  if (next.type === 'activation') return group.length === 1;
  if (choice.variants.includes('no-pooled-batch-norm')) return false;
  const isOpen = isWide(group, choice) && lastOf(group).type !== 'maxPool';
  return next.type === 'maxPool' && isOpen && sameShape(next.input, group[0].input) && halves(next);
}

/** Whether it is a batch normalization whose threads take four channels each. Only those pool, or write bf16. */
export function isWide(group: Group, { variants }: KernelChoice): boolean {
  if (variants.includes('no-wide-batch-norm')) return false;
  const [{ type, input }] = group;
  return type === 'batchNorm' && input.channels % 4 === 0 && ['identity', 'relu'].includes(activationOf(group));
}

export function batchNorm(layer: BatchNormLayer, group: Group, context: LayerContext): Operation {
  const { arena, input, rounded } = context;
  const { height, width, channels } = layer.input;
  const columns = new Columns(layer.input, context);
  const statistics = [layer.mean, layer.variance];
  const measures = context.training && layer.mean.role === 'statistic';
  const [mean, variance] = statistics.map((moving) => (measures ? arena.floats(channels) : addressOf(moving, context)));
  const pools = lastOf(group).type === 'maxPool';
  const variant = pools ? 'Pooled' : isWide(group, context) ? 'Wide' : 'Narrow';
  const [cellsDown, cellsAcross] = [height, width].map((side) => divisor(pools ? Math.ceil(side / POOL_SIDE) : side));
  const normalization = {
    gamma: addressOf(layer.gamma, context),
    beta: addressOf(layer.beta, context),
    ...{ mean, variance, height, width, channels, cellsDown, cellsAcross },
    epsilon: layer.epsilon,
    activation: Activation[activationOf(group)],
  };
  const common = { layer: normalization, in: input };
  const moments = measures ? columns.sumsFor([undefined], 2) : NULL;
  const report = measures ? arena.zeros(2 * columns.sumStride) : NULL;
  const out = { values: context.output, areRounded: Number(rounded.values.has(lastOf(group).id)) };
  const forward = [columns.launch('normalizeForward', variant, { ...common, parts: moments, report, out })];
  if (measures) {
    forward.unshift(columns.summing(input, moments, { hasPivot: true }));
    for (const [i, tensor] of statistics.entries()) {
      context.parts.set({ tensor, terms: advance(report, i * columns.sumStride), stride: 0, count: 1 });
    }
  }

  return {
    forward,
    backward(outGradient, to) {
      const sums = columns.sumsFor([layer.beta, layer.gamma]);
      const summing = columns.launch('normalizeSums', variant, { ...common, outGradient, parts: sums });
      if (!to) return [summing];
      const inGradient = { values: to, areRounded: Number(rounded.gradients.has(layer.inputs[0])) };
      const args = { ...common, parts: measures ? sums : NULL, outGradient, inGradient };
      return [summing, columns.launch('normalizeBackward', variant, args)];
    },
  };
}

function activationOf(group: Group): keyof typeof Activation {
  return group.find((layer) => layer.type === 'activation')?.activation ?? 'identity';
}

function halves({ window, input, output }: PoolLayer): boolean {
  return (
    [window.height, window.width, window.strideY, window.strideX].every((side) => side === POOL_SIDE) &&
    output.height * POOL_SIDE <= input.height &&
    output.width * POOL_SIDE <= input.width
  );
}
