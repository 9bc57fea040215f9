import { type ConvLayer, type PoolLayer, type Shape, sizeOf } from '../../../model/plan.js';
import { flip, flippedSize } from '../gradient-layout.js';
import { FLOAT } from '../heap.js';
import type { Operation, Site } from './operation.js';

/** The kernel's gradient takes as many samples at once as stay in a first-level cache. */
const CACHE_FLOATS = 8192;
/** `convolveImage` works on this many pixels by this many channels, and so may overrun the last one. */
const TILE = { pixels: 4, channels: 8 };

/** With a `pool`, the full-size output exists for one sample at a time, and only the winners' gradients are visited. */
export function convolution(layer: ConvLayer, pool: PoolLayer | undefined, site: Site): Operation {
  const { heap, capacity, input, output } = site;
  const { kernels } = heap;
  const { window, kernel } = layer;
  const padded = padding(layer, site);
  const geometry = heap.geometry(padded.shape, layer.output, window);
  const { width, channels } = padded.shape;
  const origins = heap.table(offsets(layer.output, window.strideY * width * channels, window.strideX * channels));
  const taps = heap.table(offsets({ height: window.height, width: window.width * channels }, width * channels, 1));
  const tiled = channels * window.strideY * window.strideX === 1 && layer.output.channels % TILE.channels === 0;

  const result = (pool ?? layer).output;
  const [paddedSize, resultSize] = [sizeOf(padded.shape), sizeOf(result)];
  const resultPixels = result.height * result.width;
  const group = Math.max(1, Math.floor(CACHE_FLOATS / Math.max(paddedSize, 2 * resultSize)));
  const terms = heap.allocate(2 * Math.max(paddedSize, group * resultPixels, 2 * sizeOf(layer.output)));
  const starts = heap.allocate(padded.shape.height * width + 1);
  const unpooled = heap.allocate(sizeOf(layer.output) + TILE.pixels * result.channels);
  const poolGeometry = pool ? heap.geometry(pool.input, pool.output, pool.window) : 0;
  const winners = pool ? heap.allocate(capacity * resultSize) : 0;
  const flipped = input.gradient && heap.allocate(flippedSize(kernel));
  const weights = site.weightsOf(kernel);
  const bias = layer.bias ? site.weightsOf(layer.bias) : heap.allocate(result.channels);
  const [kernelSums, biasSums] = [site.sumsOf(kernel), site.sumsOf(layer.bias)];

  return {
    forward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = padded.take(sample);
        const at = sample * resultSize * FLOAT;
        if (tiled) kernels.convolveImage(geometry, from, weights, bias, unpooled, taps);
        else kernels.convolveSparse(geometry, from, weights, bias, unpooled, terms, starts);
        if (pool) kernels.maxPool(poolGeometry, unpooled, output.values + at, winners + at);
        else kernels.copyRows(unpooled, 0, output.values + at, 0, 1, resultSize);
      }
    },
    backward({ count }) {
      if (biasSums) kernels.addRows(biasSums, output.gradient, count * resultPixels, result.channels);
      for (let first = 0; kernelSums && first < count; first += group) {
        const from = padded.values + first * paddedSize * FLOAT;
        const at = first * resultSize * FLOAT;
        const samples = Math.min(group, count - first);
        const gradient = output.gradient + at;
        const won = winners && winners + at;
        kernels.kernelGradient(geometry, samples, from, gradient, resultPixels, won, origins, kernelSums, terms);
      }
      for (let sample = 0; input.gradient && sample < count; sample++) {
        const at = sample * resultSize * FLOAT;
        const gradient = output.gradient + at;
        const won = winners && winners + at;
        const sums = padded.gradientOf(sample);
        kernels.inputGradient(geometry, gradient, resultPixels, won, origins, flipped, sums, terms, starts);
        padded.giveBack(sample);
      }
    },
    weightsChanged() {
      if (flipped) flip(heap, kernel, weights, flipped, 'there');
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
  const { copyRows } = heap.kernels;
  return {
    shape,
    values,
    take(sample) {
      const to = values + sample * outerBytes;
      copyRows(input.values + sample * innerBytes, innerLine, to + corner, outerLine, inner.height, innerLine);
      return to;
    },
    gradientOf: () => gradient,
    giveBack(sample) {
      copyRows(gradient + corner, outerLine, input.gradient + sample * innerBytes, innerLine, inner.height, innerLine);
    },
  };
}
