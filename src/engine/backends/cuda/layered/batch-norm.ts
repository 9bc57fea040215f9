import { roundUp } from '../../../core/arithmetic.js';
import type { Shape } from '../../../core/shape.js';
import type { ActivationLayer, BatchNormLayer, TensorSpec } from '../../../model/plan.js';
import { Activation, WARP } from '../kernels.generated.js';
import { type Arguments, type KernelName, type Launch, launchOf } from '../launch.js';
import { advance, NULL } from '../structs.js';
import { addressOf, type LayerSite, type Operation } from './operation.js';

/** About two blocks for each multiprocessor of a large GPU, as long as a block has enough rows to be worth starting. */
const TARGET_BLOCKS = 256;
const MIN_ROWS = 64;

/** The grid of the kernels that work on whole channels, and room for its partial sums. */
class Columns {
  readonly pixels: number;
  /** From the first of a pair of vectors to the second. */
  readonly pairStride: number;
  readonly #blocks: [parts: number, groups: number];

  constructor(
    { height, width, channels }: Shape,
    private readonly site: LayerSite,
  ) {
    const groups = Math.ceil(channels / WARP);
    this.pixels = height * width;
    this.pairStride = roundUp(channels, 4);
    this.#blocks = [Math.ceil(Math.min(TARGET_BLOCKS / groups, (site.capacity * this.pixels) / MIN_ROWS)), groups];
  }

  launch<Kernel extends KernelName>(kernel: Kernel, args: Arguments<Kernel>): Launch {
    return launchOf(kernel, args, { program: 'layers', blocks: this.#blocks });
  }

  /** Room for a pair of vectors from each part of the rows, which are the gradients of these tensors if they train. */
  sumsFor(first?: TensorSpec, second?: TensorSpec): bigint {
    const [count, groups] = this.#blocks;
    const most = Math.ceil(TARGET_BLOCKS / groups);
    return this.site.parts.roomFor([first, second], { pitch: this.pairStride, count, most });
  }
}

export function biasGradient(bias: TensorSpec, shape: Shape, values: bigint, site: LayerSite): Launch {
  const columns = new Columns(shape, site);
  return columns.launch('sumChannels', {
    pixels: columns.pixels,
    channels: shape.channels,
    values,
    parts: columns.sumsFor(bias),
  });
}

/** It also applies the activation that follows, `next`, so that what lies between them is never stored. */
export function batchNorm(layer: BatchNormLayer, next: ActivationLayer | undefined, site: LayerSite): Operation {
  const { arena, input, output } = site;
  const { channels } = layer.input;
  const columns = new Columns(layer.input, site);
  const statistics = [layer.mean, layer.variance];
  const measures = site.training && layer.mean.role === 'statistic';
  const [mean, variance] = statistics.map((moving) => (measures ? arena.floats(channels) : addressOf(moving, site)));
  const { pixels } = columns;
  const normalization = {
    gain: addressOf(layer.gain, site),
    offset: addressOf(layer.offset, site),
    ...{ mean, variance, pixels, channels },
    epsilon: layer.epsilon,
    activation: Activation[next?.activation ?? 'identity'],
  };
  const common = { layer: normalization, in: input };
  const moments = measures ? columns.sumsFor() : NULL;
  const report = measures ? arena.zeros(2 * columns.pairStride) : NULL;
  const forward = [columns.launch('normalizeForward', { ...common, parts: moments, report, out: output })];
  if (measures) {
    forward.unshift(columns.launch('measureBatch', { pixels, channels, in: input, parts: moments }));
    for (const [i, tensor] of statistics.entries()) {
      site.parts.set({ tensor, terms: advance(report, i * columns.pairStride), stride: 0, count: 1 });
    }
  }

  return {
    forward,
    backward(outGradient, inGradient) {
      const sums = columns.sumsFor(layer.offset, layer.gain);
      const summing = columns.launch('normalizeSums', { ...common, outGradient, parts: sums });
      const parts = measures ? sums : NULL;
      if (!inGradient) return [summing];
      return [summing, columns.launch('normalizeBackward', { ...common, parts, outGradient, inGradient })];
    },
  };
}
