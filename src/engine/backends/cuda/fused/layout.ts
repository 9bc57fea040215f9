// Decides where a sample's tensors are placed in shared memory, and how each stage's work is divided among the block's
// threads. Offsets and sizes are in floats.

import { roundUp } from '../../../core/math.js';
import { type Shape, sizeOf } from '../../../core/shape.js';
import type { Graph } from '../../../graph/graph.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import { activationCode } from '../../../graph/ops/activation.js';
import { convShapes, isDense } from '../../../graph/ops/conv.js';
import { weightCount } from '../../../graph/weights.js';
import { ONE_PIXEL } from '../../../graph/window.js';
import { FUSED_THREADS } from '../kernels.generated.js';
import { FLOAT_BYTES } from '../structs.js';
import { type Stage, stagesOf } from './stages.js';

/** The most scratch space that a stage may use for partial sums. With this limit, lenet fits the 64 KB of a T4. */
const SCRATCH_BUDGET = 8192;
/**
 * Every block reads all weights and writes all convolutions' gradients. Above these sizes, the layer-by-layer path is
 * faster.
 */
const MAX_WEIGHTS = 2 ** 19;
const MAX_RECORD = 2 ** 16;

/** A tensor's memory layout: element (y, x, c) is at `values + origin + y * rowStride + ...`. */
interface Placed extends Shape {
  values: number;
  origin: number;
  rowStride: number;
  pixelStride: number;
  channelStride: number;
}

/** A stage's constants, by their names in the kernels. Those that only a convolution has are not listed. */
interface Constants extends Placed {
  /** In a sample's record: a convolution's partial gradient, or a dense layer's input. */
  record: number;
  /** In a sample's record: the bias's partial gradient, which is also a dense layer's deltas. */
  biasRecord: number;
}

export interface FusedLayout {
  image: Placed;
  stages: { stage: Stage; constants: Constants }[];
  /** How many floats at the start of shared memory are cleared, so that padding reads as zero. */
  zeros: number;
  scratch: number;
  sharedBytes: number;
  recordLength: number;
}

/** A bump allocator whose offsets are multiples of 4 floats. */
class Space {
  length = 0;

  take(size: number): number {
    const place = this.length;
    this.length += roundUp(size, 4);
    return place;
  }
}

/** Undefined if the graph needs the layer-by-layer path, whatever the GPU. */
export function fusedLayout(graph: Graph): FusedLayout | undefined {
  const stages = stagesOf(graph);
  if (!stages || weightCount(graph.tensors) > MAX_WEIGHTS) return undefined;
  const [shared, record] = [new Space(), new Space()];
  const shapes = [imageOf(graph.input), ...stages.map(({ output }) => output)];
  const [image, ...outputs] = shapes.map((shape, index) => placeFor(stages[index], shape, shared));
  const padded = [image, ...outputs].some((input, index) => readsPadding(stages[index], input));
  const zeros = padded ? shared.length : 0;

  let scratchSize = 0;
  const laidOut = stages.map((stage, index) => {
    const { layer, output, activation, pool, dropout } = stage;
    const { scratch, ...work } = isDense(layer) ? denseWork(stage) : convWork(stage, index === 0);
    scratchSize = Math.max(scratchSize, scratch);
    const constants = {
      ...outputs[index],
      deltas: shared.take(sizeOf(output)),
      winners: shared.take(pool ? sizeOf(output) / FLOAT_BYTES : 0),
      kernel: layer.kernel.offset,
      bias: layer.bias?.offset ?? -1,
      record: record.take(isDense(layer) ? lengthOf(layer.inputs[0]) : layer.kernel.size),
      biasRecord: record.take(output.channels),
      activation: activationCode(activation),
      dropoutPurpose: dropout?.purpose ?? 0,
      ...work,
    };
    return { stage, constants };
  });
  const scratch = shared.take(scratchSize);
  if (record.length > MAX_RECORD) return undefined;
  return {
    image,
    stages: laidOut,
    zeros,
    scratch,
    sharedBytes: shared.length * FLOAT_BYTES,
    recordLength: record.length,
  };
}

/** A tensor's layout suits its `reader`: padded planes for a convolution, and otherwise a flat vector. */
function placeFor(reader: Stage | undefined, { height, width, channels }: Shape, shared: Space): Placed {
  const shape = { height, width, channels };
  if (!reader || isDense(reader.layer)) {
    const values = shared.take(sizeOf(shape));
    return { ...shape, values, origin: 0, rowStride: width * channels, pixelStride: channels, channelStride: 1 };
  }
  const { window } = reader.layer;
  const { output } = convShapes(reader.layer);
  const { tileWindows, poolWidth } = tileOf(reader);
  const tiledWidth = roundUp(reader.output.width, tileWindows) * poolWidth;
  const rowStride = roundUp(Math.max(output.width, tiledWidth) + window.width - 1, 4);
  // An odd number of vectors spreads a pixel's channels over the banks.
  const channelStride = ((output.height + window.height - 1) * rowStride) | 4;
  const origin = window.padTop * rowStride + window.padLeft;
  return { ...shape, values: shared.take(channels * channelStride), origin, rowStride, pixelStride: 1, channelStride };
}

/** Whether a convolution's window, or one of its vectors, reaches past the values of its `input`. */
function readsPadding(reader: Stage | undefined, input: Placed): boolean {
  if (!reader || isDense(reader.layer)) return false;
  const { window } = reader.layer;
  const { output } = convShapes(reader.layer);
  return output.height + window.height - 1 > input.height || input.rowStride > input.width;
}

/**
 * A thread computes a row of pooling windows, at most 8 pixels wide and 16 pixels in all. Tiles are as equal as
 * possible.
 */
function tileOf({ pool, output }: Stage): { poolHeight: number; poolWidth: number; tileWindows: number } {
  const { height: poolHeight, width: poolWidth } = pool ?? ONE_PIXEL;
  const most = Math.floor(Math.min(8, 16 / poolHeight) / poolWidth);
  return { poolHeight, poolWidth, tileWindows: Math.ceil(output.width / Math.ceil(output.width / most)) };
}

/** Sums are split into as many parts as there are idle threads to compute them, and scratch space to hold them. */
function convWork(stage: Stage, isFirst: boolean) {
  const { window, kernel } = stage.layer;
  const { input } = convShapes(stage.layer);
  const { height, width, channels } = stage.output;
  const tile = tileOf(stage);
  const unpooled = sizeOf(stage.output) * tile.poolHeight * tile.poolWidth;
  const tasks = height * Math.ceil(width / tile.tileWindows) * channels;
  let forwardSplits = splitsFor(tasks, unpooled, input.channels);
  while (input.channels % forwardSplits !== 0) forwardSplits--;
  const gradientLength = roundUp(kernel.size, 4) + channels;
  const gradientSplits = splitsFor(input.channels * channels, gradientLength, height * width);
  const scratchFor = (splits: number, size: number): number => (splits > 1 ? splits * size : 0);
  return {
    ...{ windowHeight: window.height, windowWidth: window.width, padTop: window.padTop, padLeft: window.padLeft },
    ...tile,
    forwardSplits,
    gradientSplits,
    scratch: Math.max(
      scratchFor(forwardSplits, unpooled),
      scratchFor(gradientSplits, gradientLength),
      isFirst ? 0 : unpooled,
    ),
  };
}

function denseWork({ layer, output: { channels } }: Stage) {
  const vectorWidth = [4, 2].find((width) => channels % width === 0 && layer.kernel.offset % width === 0) ?? 1;
  const forwardSplits = splitsFor(channels / vectorWidth, channels, Math.ceil(lengthOf(layer.inputs[0]) / 8));
  return { forwardSplits, scratch: forwardSplits * channels };
}

function splitsFor(tasks: number, resultSize: number, most: number): number {
  return Math.max(1, Math.floor(Math.min(FUSED_THREADS / tasks, SCRATCH_BUDGET / resultSize, most, 32)));
}
