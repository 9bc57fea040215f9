// Convolutions and dense layers, as the matrix products of layers-conv.cuh.

import { roundUp } from '../../../core/arithmetic.js';
import type { ConvLayer, DenseLayer, Shape } from '../../../model/plan.js';
import { isTrained, ONE_PIXEL } from '../../../model/plan.js';
import { NULL, type Value } from '../arguments.js';
import type { Launch } from '../stream.js';
import { biasGradient } from './batch-norm.js';
import { addressOf, elementwise, geometry, type LayerSite, type Operation } from './operation.js';

/** As in gemm.cuh. */
const [THREADS, TILE_M] = [128, 64];
/** A product of few tiles is split in depth, towards this many blocks, into splits of at least this depth. */
const [TARGET_BLOCKS, MIN_DEPTH] = [384, 128];
export const MAX_DENSE_SPLITS = 16;

export function convolution(layer: ConvLayer | DenseLayer, site: LayerSite): Operation {
  const { arena, capacity, input, output } = site;
  const program = layer.type === 'conv' && site.precision === 'bf16' ? 'bf16' : 'layers';
  const shapes = geometry(layer.input, layer.output, layer.type === 'conv' ? layer.window : ONE_PIXEL);
  const [kernel, bias] = [addressOf(layer.kernel, site), addressOf(layer.bias, site)];
  const { channels } = layer.output;
  const patchSize = layer.kernel.size / channels;
  const pixelsOf = ({ height, width }: Shape): number => capacity * height * width;
  const product = (name: string, rows: number, columns: number, splits: number, args: Value[]): Launch => ({
    program,
    kernel: `${name}${tileWidth(columns)}`,
    blocks: [...tilesOf(rows, columns), splits],
    threads: THREADS,
    args: [shapes, ...args],
  });

  const forward = (): Launch[] => {
    // Unlike a gradient's, these splits ignore the capacity, so an image's logits do not depend on its batch.
    const splits = layer.type === 'dense' ? Math.min(Math.ceil(patchSize / MIN_DEPTH), MAX_DENSE_SPLITS) : 1;
    if (splits === 1) return [product('convolve', pixelsOf(layer.output), channels, 1, [input, kernel, bias, output])];
    const parts = arena.floats(splits * capacity * channels);
    return [
      product('convolve', capacity, channels, splits, [input, kernel, NULL, parts]),
      elementwise('sumDenseParts', capacity * channels, [channels, splits, parts, bias, output]),
    ];
  };

  const kernelGradient = (from: bigint): Launch => {
    const [down, across] = tilesOf(patchSize, channels);
    const count = Math.ceil(Math.min(TARGET_BLOCKS / (down * across), pixelsOf(layer.output) / MIN_DEPTH));
    const stride = roundUp(layer.kernel.size, 4);
    const terms = arena.zeros(count * stride);
    site.parts.push({ tensor: layer.kernel, terms, stride, count });
    return product('kernelGradient', patchSize, channels, count, [from, input, terms]);
  };

  return {
    forward: forward(),
    backward: (from, to) => [
      ...(isTrained(layer.kernel) ? [kernelGradient(from)] : []),
      ...(isTrained(layer.bias) ? [biasGradient(layer.bias, layer.output, from, site)] : []),
      ...(to ? [product('inputGradient', pixelsOf(layer.input), layer.input.channels, 1, [from, kernel, to])] : []),
    ],
  };
}

function tileWidth(columns: number): number {
  return columns <= 32 ? 32 : 64;
}

function tilesOf(rows: number, columns: number): [down: number, across: number] {
  return [Math.ceil(rows / TILE_M), Math.ceil(columns / tileWidth(columns))];
}
