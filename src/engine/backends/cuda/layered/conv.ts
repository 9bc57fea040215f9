// Convolutions and dense layers, as the matrix products of layers-conv.cuh.

import { roundUp } from '../../../core/math.js';
import type { Shape } from '../../../core/shape.js';
import { convShapes, isDense } from '../../../graph/ops/conv.js';
import { isTrained } from '../../../graph/weights.js';
import { isDilated } from '../../../graph/window.js';
import { GREY_SIDE, GREY_TAPS, TILE_M } from '../kernels.generated.js';
import type { Grid, Launch } from '../launch.js';
import { launchOf } from '../launch.js';
import { NULL } from '../structs.js';
import { Columns } from './columns.js';
import type { CudaKernels, LayerContext } from './context.js';
import { addressOf, elementwise, geometry } from './context.js';
import { type ConvNode, directConv, directConvGradient, isDirect } from './direct-conv.js';

/**
 * A product with few tiles is split along its depth, aiming at this many blocks, with at least this depth in a split.
 */
const TARGET_BLOCKS = 384;
const MIN_DEPTH = 128;
export const MAX_DENSE_SPLITS = 16;

export const conv: CudaKernels['conv'] = (node, buffers, context) => {
  if (isDirect(node, context)) return directConv(node, buffers, context);
  const {
    inputs: [input],
    outputs: [out],
  } = buffers;
  const { g, output, patchSize, gridOf, greyGrid } = productOf(node, context);
  const [kernel, bias] = [addressOf(node.kernel, context), addressOf(node.bias, context)];
  if (greyGrid) return [launchOf('greyConvolve', { g, in: input, kernel, bias, out }, greyGrid)];
  const { arena, capacity } = context;
  const { channels } = output;
  // Unlike a gradient's, these splits ignore the capacity, so an image's logits do not depend on its batch.
  const splits = isDense(node) ? Math.min(Math.ceil(patchSize / MIN_DEPTH), MAX_DENSE_SPLITS) : 1;
  const grid = gridOf(pixelsOf(output, context), channels, splits);
  if (splits === 1) return [launchOf('convolve', { g, in: input, kernel, bias, out }, grid)];
  const parts = arena.floats(splits * capacity * channels);
  return [
    launchOf('convolve', { g, in: input, kernel, bias: NULL, out: parts }, grid),
    elementwise('sumDenseParts', capacity * channels, { channels, splits, parts, bias, out }),
  ];
};

export const convGradient: CudaKernels['convGradient'] = (node, buffers, context) => {
  if (isDirect(node, context)) return directConvGradient(node, buffers, context);
  const {
    inputs: [values, gradient],
    outputs: [to],
  } = buffers;
  const { g, input, output, patchSize, gridOf, greyGrid } = productOf(node, context);
  const kernelGradient = (): Launch => {
    if (greyGrid) {
      const parts = new Columns(output, context).sumsFor([node.kernel], GREY_TAPS);
      return launchOf('greyKernelGradient', { g, gradient, in: values, parts }, greyGrid);
    }
    const [down, across] = tilesOf(patchSize, output.channels);
    const most = Math.ceil(TARGET_BLOCKS / (down * across));
    const count = Math.min(most, Math.ceil(pixelsOf(output, context) / MIN_DEPTH));
    const parts = context.parts.allocate([node.kernel], { pitch: roundUp(node.kernel.size, 4), count, most });
    return launchOf('kernelGradient', { g, gradient, in: values, parts }, gridOf(patchSize, output.channels, count));
  };
  const kernel = addressOf(node.kernel, context);
  return [
    ...(isTrained(node.kernel) ? [kernelGradient()] : []),
    ...(to
      ? [launchOf('inputGradient', { g, gradient, kernel, to }, gridOf(pixelsOf(input, context), input.channels))]
      : []),
  ];
};

/** What the forward and the backward launches have in common. `greyGrid` is set where layers-grey-conv.cuh covers the node. */
function productOf(node: ConvNode, context: LayerContext) {
  const { input, output } = convShapes(node);
  const { window } = node;
  const program = !isDense(node) && context.precision === 'bf16' ? 'bf16' : 'layers';
  const fitsGrey =
    window.height === GREY_SIDE &&
    window.width === GREY_SIDE &&
    input.channels === 1 &&
    output.channels % 4 === 0 &&
    !isDilated(window);
  const greyGrid: Grid = {
    program,
    variant: program === 'bf16' ? 'Bf16' : 'Float32',
    blocks: new Columns(output, context).blocks,
  };
  return {
    ...{ input, output, g: geometry(input, output, window) },
    patchSize: node.kernel.size / output.channels,
    greyGrid: fitsGrey && !context.variants.includes('no-grey-conv') ? greyGrid : undefined,
    gridOf: (rows: number, columns: number, splits = 1): Grid => ({
      program,
      variant: String(tileWidth(columns)),
      blocks: [...tilesOf(rows, columns), splits],
    }),
  };
}

function pixelsOf({ height, width }: Shape, { capacity }: LayerContext): number {
  return capacity * height * width;
}

function tileWidth(columns: number): number {
  return columns <= 32 ? 32 : 64;
}

function tilesOf(rows: number, columns: number): [down: number, across: number] {
  return [Math.ceil(rows / TILE_M), Math.ceil(columns / tileWidth(columns))];
}
