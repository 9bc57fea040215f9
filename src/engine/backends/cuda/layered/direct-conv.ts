// 3 × 3 convolutions in bf16, on the kernels of direct-conv.cuh.

import type { Shape } from '../../../core/shape.js';
import type { GraphNode } from '../../../graph/graph.js';
import type { Value } from '../../../graph/op.js';
import { lengthOf } from '../../../graph/op.js';
import { convShapes } from '../../../graph/ops/conv.js';
import { isTrained } from '../../../graph/weights.js';
import { isDilated } from '../../../graph/window.js';
import * as device from '../kernels.generated.js';
import type { Grid, Launch } from '../launch.js';
import { launchOf } from '../launch.js';
import type { BuildContext } from '../pass.js';
import type { CudaKernels, KernelChoice, LayerContext } from './context.js';
import { addressOf, divisor } from './context.js';

export type ConvNode = GraphNode<'conv' | 'convGradient'>;

const { DIRECT_SIDE, DIRECT_TAPS, DIRECT_WARPS, GRADIENT_ROUND, SQUARE } = device;
const BF16_BYTES = 2;
/** The shared memory that a block can have on every GPU with bf16, as rows in each of its two buffers. */
const MAX_ROWS = (99 * 1024) / device.ROW_BYTES / 2;
/** About one for each multiprocessor of a large GPU. */
const TARGET_BLOCKS = 128;

export function isDirect(node: GraphNode, { precision, variants }: KernelChoice): boolean {
  if ((node.op !== 'conv' && node.op !== 'convGradient') || precision !== 'bf16' || variants.includes('no-direct-conv'))
    return false;
  const { window, kernel } = node;
  return (
    !node.isTransposed &&
    !isDilated(window) &&
    [window.height, window.width].every((side) => side === DIRECT_SIDE) &&
    [window.strideY, window.strideX].every((stride) => stride === 1) &&
    Object.values(convShapes(node)).every(({ channels }) => channels % SQUARE === 0) &&
    kernel.offset % device.COPIED_VALUES === 0 &&
    slidingRows(node, 1) <= MAX_ROWS
  );
}

/** A copy in bf16 of `size` floats of each sample, and of `fixed` more. */
export function roundedCopy(
  from: bigint,
  { size = 0, fixed = 0 },
  { arena, capacity }: BuildContext,
): { address: bigint; launches: Launch[] } {
  const count = capacity * size + fixed;
  const to = arena.bytes(count * BF16_BYTES);
  const blocks = Math.ceil(count / 4 / device.TAP_THREADS);
  const rounding = launchOf('roundValues', { size, fixed, from, to }, { program: 'bf16', blocks: [blocks] });
  return { address: to, launches: [rounding] };
}

export const directConv: CudaKernels['conv'] = (node, { inputs: [from], outputs: [out] }, context) => {
  const { shapes, kernel, slidingGrid } = latticeOf(node, context);
  const values = asBf16(node.inputs[0], from, context);
  const args = { ...shapes, in: values.address, kernel, bias: addressOf(node.bias, context), out };
  return [...values.launches, launchOf('directConvolve', args, slidingGrid(shapes.input, shapes.output))];
};

export const directConvGradient: CudaKernels['convGradient'] = (node, { inputs, outputs: [to] }, context) => {
  const { shapes, positions, kernel, slidingGrid } = latticeOf(node, context);
  const { input, output } = shapes;
  const { address: gradient, launches } = asBf16(node.inputs[1], inputs[1], context);
  const kernelGradient = (): Launch => {
    const [down, across] = [input.channels / SQUARE, output.channels / SQUARE];
    const most = Math.ceil(TARGET_BLOCKS / (down * across));
    const count = Math.min(most, Math.ceil(positions / GRADIENT_ROUND));
    const parts = context.parts.allocate([node.kernel], { pitch: node.kernel.size, count, most });
    const sharedBytes = 2 * (2 * GRADIENT_ROUND + haloOf(node)) * device.ROW_BYTES;
    // The forward pass has rounded the input already.
    const args = { ...shapes, gradient, in: asBf16(node.inputs[0], inputs[0], context).address, parts };
    return launchOf('directKernelGradient', args, { program: 'bf16', blocks: [down, across, count], sharedBytes });
  };
  return [
    ...launches,
    ...(isTrained(node.kernel) ? [kernelGradient()] : []),
    ...(to ? [launchOf('directInputGradient', { ...shapes, gradient, kernel, to }, slidingGrid(output, input))] : []),
  ];
};

/** The value itself if it is stored as bf16, and otherwise a copy that the `launches` fill. */
function asBf16(value: Value, address: bigint, context: LayerContext): { address: bigint; launches: Launch[] } {
  if (context.rounded.has(value.id)) return { address, launches: [] };
  return context.memo.get(['bf16', value.id], () => roundedCopy(address, { size: lengthOf(value) }, context));
}

function latticeOf(node: ConvNode, context: LayerContext) {
  const { input, output } = convShapes(node);
  const { window } = node;
  const [pitch, lines] = [pitchOf(node), input.height + window.padTop];
  const positions = context.capacity * lines * pitch;
  const lattice = { pitch: divisor(pitch), lines: divisor(lines), lead: window.padTop * pitch + window.padLeft };
  const slidingGrid = (source: Shape, target: Shape): Grid => {
    const blocksFor = (down: number): [number, number] => [
      Math.ceil(positions / (DIRECT_WARPS * down * SQUARE)),
      target.channels / SQUARE,
    ];
    const [along, across] = blocksFor(2);
    const down = along * across >= TARGET_BLOCKS && slidingRows(node, 2) <= MAX_ROWS ? 2 : 1;
    const sharedBytes = Math.min(2, source.channels / SQUARE) * slidingRows(node, down) * device.ROW_BYTES;
    return { program: 'bf16', variant: String(down), blocks: blocksFor(down), sharedBytes };
  };

  const kernel = context.roundedWeights + BigInt(node.kernel.offset * BF16_BYTES);
  return { shapes: { lattice, input, output }, positions, kernel, slidingGrid };
}

function pitchOf(node: ConvNode): number {
  return convShapes(node).input.width + node.window.padLeft;
}

function haloOf(node: ConvNode): number {
  return (DIRECT_SIDE - 1) * (pitchOf(node) + 1);
}

/**
 * The shared-memory rows in one round of the forward pass or the input's gradient. The kernel's gradient never needs
 * more.
 */
function slidingRows(node: ConvNode, down: number): number {
  return (DIRECT_TAPS + DIRECT_WARPS * down) * SQUARE + haloOf(node);
}
