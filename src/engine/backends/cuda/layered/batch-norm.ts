import { roundUp } from '../../../core/arithmetic.js';
import {
  ACTIVATIONS,
  type Activation,
  type BatchNormLayer,
  isTrained,
  type Shape,
  type TensorSpec,
} from '../../../model/plan.js';
import { advance, float, NULL, type Value } from '../arguments.js';
import type { Launch } from '../stream.js';
import { addressOf, type LayerSite, type Operation } from './operation.js';

/** As in layers-batch-norm.cuh. */
const [THREADS, BLOCK_CHANNELS] = [512, 32];
/** About two blocks for each multiprocessor of a large GPU, as long as a block has enough rows to be worth starting. */
const [TARGET_BLOCKS, MIN_ROWS] = [256, 64];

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
    const groups = Math.ceil(channels / BLOCK_CHANNELS);
    this.pixels = height * width;
    this.pairStride = roundUp(channels, 4);
    this.#blocks = [Math.ceil(Math.min(TARGET_BLOCKS / groups, (site.capacity * this.pixels) / MIN_ROWS)), groups];
  }

  launch(kernel: string, args: Value[]): Launch {
    return { program: 'layers', kernel, blocks: this.#blocks, threads: THREADS, args };
  }

  /** Room for a pair of vectors from each part of the rows, which are the gradients of these tensors if they train. */
  sumsFor(...tensors: (TensorSpec | undefined)[]): bigint {
    const [count, stride] = [this.#blocks[0], 2 * this.pairStride];
    const sums = this.site.arena.zeros(count * stride);
    tensors.forEach((tensor, i) => {
      if (isTrained(tensor)) this.site.parts.push({ tensor, terms: advance(sums, i * this.pairStride), stride, count });
    });
    return sums;
  }
}

export function biasGradient(bias: TensorSpec, shape: Shape, outputGradient: bigint, site: LayerSite): Launch {
  const columns = new Columns(shape, site);
  return columns.launch('sumChannels', [columns.pixels, shape.channels, outputGradient, columns.sumsFor(bias)]);
}

/** It also applies the `activation` that follows, so that what lies between them is never stored. */
export function batchNorm(layer: BatchNormLayer, activation: Activation | undefined, site: LayerSite): Operation {
  const { arena, input, output } = site;
  const { channels } = layer.input;
  const columns = new Columns(layer.input, site);
  const statistics = [layer.mean, layer.variance];
  const measures = site.training && layer.mean.role === 'statistic';
  const normalization = [
    ...[addressOf(layer.gain, site), addressOf(layer.offset, site)],
    ...statistics.map((moving) => (measures ? arena.floats(channels) : addressOf(moving, site))),
    ...[columns.pixels, channels, float(layer.epsilon), activation ? ACTIVATIONS.indexOf(activation) : -1],
  ];
  const [moments, report] = measures ? [columns.sumsFor(), arena.zeros(2 * columns.pairStride)] : [NULL, NULL];
  const forward = [columns.launch('normalizeForward', [normalization, moments, report, input, output])];
  if (measures) {
    forward.unshift(columns.launch('measureBatch', [columns.pixels, channels, input, moments]));
    const terms = (i: number): bigint => advance(report, i * columns.pairStride);
    site.parts.push(...statistics.map((tensor, i) => ({ tensor, terms: terms(i), stride: 0, count: 1 })));
  }

  return {
    forward,
    backward(from, to) {
      const sums = columns.sumsFor(layer.offset, layer.gain);
      const summing = columns.launch('normalizeSums', [normalization, input, from, sums]);
      if (!to) return [summing];
      return [summing, columns.launch('normalizeBackward', [normalization, measures ? sums : NULL, input, from, to])];
    },
  };
}
