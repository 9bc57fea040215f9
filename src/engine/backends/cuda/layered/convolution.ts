// Convolutions and dense layers, as the matrix products of layers-conv.cuh.

import { roundUp } from '../../../core/math.js';
import type { Shape } from '../../../core/shape.js';
import { type ConvLayer, type DenseLayer, isTrained, ONE_PIXEL } from '../../../model/plan.js';
import { GREY_SIDE, GREY_TAPS, TILE_M } from '../kernels.generated.js';
import { type Launch, launchOf } from '../launch.js';
import { NULL } from '../structs.js';
import { biasGradient, Columns } from './columns.js';
import { addressOf, elementwise, geometry, type LayerContext, type Operation } from './operation.js';

/** A product of few tiles is split in depth, towards this many blocks, into splits of at least this depth. */
const TARGET_BLOCKS = 384;
const MIN_DEPTH = 128;
export const MAX_DENSE_SPLITS = 16;

export function convolution(layer: ConvLayer | DenseLayer, context: LayerContext): Operation {
  const { arena, capacity, input, output } = context;
  const program = layer.type === 'conv' && context.precision === 'bf16' ? 'bf16' : 'layers';
  const g = geometry(layer.input, layer.output, layer.type === 'conv' ? layer.window : ONE_PIXEL);
  const [kernel, bias] = [addressOf(layer.kernel, context), addressOf(layer.bias, context)];
  const { channels } = layer.output;
  const patchSize = layer.kernel.size / channels;
  const pixelsOf = ({ height, width }: Shape): number => capacity * height * width;
  const gridOf = (rows: number, columns: number, splits = 1): Parameters<typeof launchOf>[2] => ({
    program,
    variant: String(tileWidth(columns)),
    blocks: [...tilesOf(rows, columns), splits],
  });

  const columns = new Columns(layer.output, context);
  const greyGrid = { program, variant: program === 'bf16' ? 'Bf16' : 'Float32', blocks: columns.blocks } as const;

  const forward = (): Launch[] => {
    if (isGrey(layer, context))
      return [launchOf('greyConvolve', { g, in: input, kernel, bias, out: output }, greyGrid)];
    // Unlike a gradient's, these splits ignore the capacity, so an image's logits do not depend on its batch.
    const splits = layer.type === 'dense' ? Math.min(Math.ceil(patchSize / MIN_DEPTH), MAX_DENSE_SPLITS) : 1;
    const grid = gridOf(pixelsOf(layer.output), channels, splits);
    if (splits === 1) return [launchOf('convolve', { g, in: input, kernel, bias, out: output }, grid)];
    const parts = arena.floats(splits * capacity * channels);
    return [
      launchOf('convolve', { g, in: input, kernel, bias: NULL, out: parts }, grid),
      elementwise('sumDenseParts', capacity * channels, { channels, splits, parts, bias, out: output }),
    ];
  };

  const kernelGradient = (from: bigint): Launch => {
    if (isGrey(layer, context)) {
      const parts = columns.sumsFor([layer.kernel], GREY_TAPS);
      return launchOf('greyKernelGradient', { g, gradient: from, in: input, parts }, greyGrid);
    }
    const [down, across] = tilesOf(patchSize, channels);
    const most = Math.ceil(TARGET_BLOCKS / (down * across));
    const count = Math.min(most, Math.ceil(pixelsOf(layer.output) / MIN_DEPTH));
    const terms = context.parts.roomFor([layer.kernel], { pitch: roundUp(layer.kernel.size, 4), count, most });
    const grid = gridOf(patchSize, channels, count);
    return launchOf('kernelGradient', { g, gradient: from, in: input, parts: terms }, grid);
  };

  const inputGrid = gridOf(pixelsOf(layer.input), layer.input.channels);
  return {
    forward: forward(),
    backward: (from, to) => [
      ...(isTrained(layer.kernel) ? [kernelGradient(from)] : []),
      ...(isTrained(layer.bias) ? [biasGradient(layer.bias, layer.output, from, context)] : []),
      ...(to ? [launchOf('inputGradient', { g, gradient: from, kernel, to }, inputGrid)] : []),
    ],
  };
}

/** Whether layers-grey-conv.cuh covers it. */
function isGrey(layer: ConvLayer | DenseLayer, { variants }: LayerContext): boolean {
  if (layer.type !== 'conv' || variants.includes('no-grey-conv')) return false;
  const { window, input, output } = layer;
  return window.height === GREY_SIDE && window.width === GREY_SIDE && input.channels === 1 && output.channels % 4 === 0;
}

function tileWidth(columns: number): number {
  return columns <= 32 ? 32 : 64;
}

function tilesOf(rows: number, columns: number): [down: number, across: number] {
  return [Math.ceil(rows / TILE_M), Math.ceil(columns / tileWidth(columns))];
}
