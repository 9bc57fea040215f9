import { type ConvLayer, type PoolLayer, type Shape, sizeOf } from '../../../model/plan.js';
import { flip, flippedSize } from '../gradient-layout.js';
import { FLOAT, TILE_CHANNELS, TILE_PIXELS } from '../kernels.generated.js';
import type { Operation, Site } from './operation.js';

/** The kernel's gradient takes as many samples at once as stay in a first-level cache. */
const CACHE_FLOATS = 8192;

/** With a `pool`, the full-size output exists for one sample at a time, and only the winners' gradients are visited. */
export function convolution(layer: ConvLayer, pool: PoolLayer | undefined, site: Site): Operation {
  const { heap, capacity, input, output } = site;
  const { kernels } = heap;
  const { window, kernel } = layer;
  const padded = padding(layer, site);
  const g = heap.geometry(padded.shape, layer.output, window);
  const { width, channels } = padded.shape;
  const origins = heap.table(offsets(layer.output, window.strideY * width * channels, window.strideX * channels));
  const taps = heap.table(offsets({ height: window.height, width: window.width * channels }, width * channels, 1));
  const tiled = channels * window.strideY * window.strideX === 1 && layer.output.channels % TILE_CHANNELS === 0;

  const result = (pool ?? layer).output;
  const [paddedSize, resultSize] = [sizeOf(padded.shape), sizeOf(result)];
  const pixels = result.height * result.width;
  const group = Math.max(1, Math.floor(CACHE_FLOATS / Math.max(paddedSize, 2 * resultSize)));
  const terms = heap.allocate(2 * Math.max(paddedSize, group * pixels, 2 * sizeOf(layer.output)));
  const starts = heap.allocate(padded.shape.height * width + 1);
  // `convolveImage` may overrun the last pixel by a tile.
  const unpooled = heap.allocate(sizeOf(layer.output) + TILE_PIXELS * result.channels);
  const poolGeometry = pool ? heap.geometry(pool.input, pool.output, pool.window) : 0;
  const winners = pool ? heap.allocate(capacity * resultSize) : 0;
  const flipped = input.gradient && heap.allocate(flippedSize(kernel));
  const weights = site.weightsOf(kernel);
  const bias = layer.bias ? site.weightsOf(layer.bias) : heap.allocate(result.channels);
  const [kernelSums, biasSums] = [site.sumsOf(kernel), site.sumsOf(layer.bias)];
  if (flipped) site.whenWeightsChange(() => flip(heap, kernel, weights, flipped, 'there'));

  return {
    forward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = padded.take(sample);
        const at = sample * resultSize * FLOAT;
        if (tiled) kernels.convolveImage({ g, input: from, kernel: weights, bias, output: unpooled, taps });
        else kernels.convolveSparse({ g, input: from, kernel: weights, bias, output: unpooled, terms, starts });
        if (!pool) heap.copy(unpooled, output.values + at, resultSize);
        else kernels.maxPool({ g: poolGeometry, input: unpooled, output: output.values + at, winners: winners + at });
      }
    },
    backward({ count }) {
      const rows = count * pixels;
      if (biasSums) kernels.addRows({ sums: biasSums, matrix: output.gradient, rows, width: result.channels });
      for (let first = 0; kernelSums && first < count; first += group) {
        const from = padded.values + first * paddedSize * FLOAT;
        const at = first * resultSize * FLOAT;
        const samples = Math.min(group, count - first);
        const gradient = output.gradient + at;
        const won = winners && winners + at;
        const sums = kernelSums;
        kernels.kernelGradient({ g, samples, input: from, gradient, pixels, winners: won, origins, sums, terms });
      }
      for (let sample = 0; input.gradient && sample < count; sample++) {
        const at = sample * resultSize * FLOAT;
        const gradient = output.gradient + at;
        const won = winners && winners + at;
        const sums = padded.gradientOf(sample);
        kernels.inputGradient({ g, gradient, pixels, winners: won, origins, flipped, sums, terms, ends: starts });
        padded.giveBack(sample);
      }
    },
  };
}

/** The byte offsets of a grid's cells, row by row. Steps are in floats. */
function offsets({ height, width }: Pick<Shape, 'height' | 'width'>, rowStep: number, columnStep: number): number[] {
  const offsetOf = (cell: number) => (Math.floor(cell / width) * rowStep + (cell % width) * columnStep) * FLOAT;
  return Array.from({ length: height * width }, (_, cell) => offsetOf(cell));
}

interface Padded {
  shape: Shape;
  values: number;
  /** Pads one sample of the input, and returns its address. */
  take(sample: number): number;
  /** Where one sample's padded gradient goes, until `giveBack` crops it into the input's. */
  gradientOf(sample: number): number;
  giveBack(sample: number): void;
}

/** The input inside a border of zeros, or the input itself where no window leaves it. */
function padding({ input: inner, output, window }: ConvLayer, { heap, capacity, input }: Site): Padded {
  const shape = {
    height: Math.max(window.padTop + inner.height, (output.height - 1) * window.strideY + window.height),
    width: Math.max(window.padLeft + inner.width, (output.width - 1) * window.strideX + window.width),
    channels: inner.channels,
  };
  const [innerBytes, outerBytes] = [sizeOf(inner) * FLOAT, sizeOf(shape) * FLOAT];
  if (innerBytes === outerBytes) {
    return {
      shape,
      values: input.values,
      take: (sample) => input.values + sample * innerBytes,
      gradientOf: (sample) => input.gradient + sample * innerBytes,
      giveBack() {},
    };
  }
  const values = heap.allocate(capacity * sizeOf(shape));
  const gradient = heap.allocate(sizeOf(shape));
  const [innerLine, outerLine] = [inner.width * inner.channels, shape.width * shape.channels];
  const corner = (window.padTop * outerLine + window.padLeft * shape.channels) * FLOAT;
  const copyLines = (from: number, fromStride: number, to: number, toStride: number) =>
    heap.kernels.copyRows({ from, fromStride, to, toStride, rows: inner.height, width: innerLine });
  return {
    shape,
    values,
    take(sample) {
      const to = values + sample * outerBytes;
      copyLines(input.values + sample * innerBytes, innerLine, to + corner, outerLine);
      return to;
    },
    gradientOf: () => gradient,
    giveBack(sample) {
      copyLines(gradient + corner, outerLine, input.gradient + sample * innerBytes, innerLine);
    },
  };
}
