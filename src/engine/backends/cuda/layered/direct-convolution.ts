// 3 × 3 convolutions in bf16, on the kernels of direct-conv.cuh.

import { type Shape, sizeOf } from '../../../core/shape.js';
import { type ConvLayer, isTrained, type Layer } from '../../../model/plan.js';
import type { Arena } from '../arena.js';
import * as device from '../kernels.generated.js';
import { type Launch, launchOf } from '../launch.js';
import { biasGradient } from './columns.js';
import { addressOf, divisor, type KernelChoice, type LayerContext, type Operation } from './operation.js';

const { DIRECT_SIDE, DIRECT_TAPS, DIRECT_WARPS, GRADIENT_ROUND, SQUARE } = device;
const BF16_BYTES = 2;
/** What a block may have on every GPU with bf16, in rows of each of its two halves. */
const MAX_ROWS = (99 * 1024) / device.ROW_BYTES / 2;
/** About one for each multiprocessor of a large GPU. */
const TARGET_BLOCKS = 128;

export function isDirect(layer: Layer, { precision, variants }: KernelChoice): layer is ConvLayer {
  if (layer.type !== 'conv' || precision !== 'bf16' || variants.includes('no-direct-conv')) return false;
  const { window, input, output, kernel } = layer;
  return (
    [window.height, window.width].every((side) => side === DIRECT_SIDE) &&
    [window.strideY, window.strideX].every((stride) => stride === 1) &&
    [input, output].every(({ channels }) => channels % SQUARE === 0) &&
    kernel.offset % device.COPIED_VALUES === 0 &&
    slidingRows(layer, 1) <= MAX_ROWS
  );
}

/** A copy in bf16 of `size` floats of each sample, and of `fixed` more. */
export function roundedCopy(
  from: bigint,
  { size = 0, fixed = 0 },
  { arena, capacity }: { arena: Arena; capacity: number },
): { address: bigint; launches: Launch[] } {
  const count = capacity * size + fixed;
  const to = arena.bytes(count * BF16_BYTES);
  const blocks = Math.ceil(count / 4 / device.TAP_THREADS);
  const rounding = launchOf('roundValues', { size, fixed, from, to }, { program: 'bf16', blocks: [blocks] });
  return { address: to, launches: [rounding] };
}

export function directConvolution(layer: ConvLayer, context: LayerContext): Operation {
  const { input, output, window } = layer;
  const [pitch, lines] = [pitchOf(layer), input.height + window.padTop];
  const positions = context.capacity * lines * pitch;
  const lattice = { pitch: divisor(pitch), lines: divisor(lines), lead: window.padTop * pitch + window.padLeft };
  const shapes = { lattice, input, output };
  const kernel = context.rounded.weights + BigInt(layer.kernel.offset * BF16_BYTES);
  const operand = (address: bigint, shape: Shape, isRounded: boolean) =>
    isRounded ? { address, launches: [] } : roundedCopy(address, { size: sizeOf(shape) }, context);
  const values = operand(context.input, input, context.rounded.values.has(layer.inputs[0]));

  const slidingGrid = (source: Shape, target: Shape): Parameters<typeof launchOf>[2] => {
    const blocksFor = (down: number): [number, number] => [
      Math.ceil(positions / (DIRECT_WARPS * down * SQUARE)),
      target.channels / SQUARE,
    ];
    const [along, across] = blocksFor(2);
    const down = along * across >= TARGET_BLOCKS && slidingRows(layer, 2) <= MAX_ROWS ? 2 : 1;
    const sharedBytes = Math.min(2, source.channels / SQUARE) * slidingRows(layer, down) * device.ROW_BYTES;
    return { program: 'bf16', variant: String(down), blocks: blocksFor(down), sharedBytes };
  };

  const kernelGradient = (gradient: bigint): Launch => {
    const [down, across] = [input.channels / SQUARE, output.channels / SQUARE];
    const most = Math.ceil(TARGET_BLOCKS / (down * across));
    const count = Math.min(most, Math.ceil(positions / GRADIENT_ROUND));
    const parts = context.parts.roomFor([layer.kernel], { pitch: layer.kernel.size, count, most });
    const sharedBytes = 2 * (2 * GRADIENT_ROUND + haloOf(layer)) * device.ROW_BYTES;
    const args = { ...shapes, gradient, in: values.address, parts };
    return launchOf('directKernelGradient', args, { program: 'bf16', blocks: [down, across, count], sharedBytes });
  };

  const args = { ...shapes, in: values.address, kernel, bias: addressOf(layer.bias, context), out: context.output };
  return {
    forward: [...values.launches, launchOf('directConvolve', args, slidingGrid(input, output))],
    backward(from, to) {
      const { address: gradient, launches } = operand(from, output, context.rounded.gradients.has(layer.id));
      return [
        ...launches,
        ...(isTrained(layer.kernel) ? [kernelGradient(gradient)] : []),
        ...(isTrained(layer.bias) ? [biasGradient(layer.bias, output, from, context)] : []),
        ...(to
          ? [launchOf('directInputGradient', { ...shapes, gradient, kernel, to }, slidingGrid(output, input))]
          : []),
      ];
    },
  };
}

function pitchOf({ input, window }: ConvLayer): number {
  return input.width + window.padLeft;
}

function haloOf(layer: ConvLayer): number {
  return (DIRECT_SIDE - 1) * (pitchOf(layer) + 1);
}

/** Of a round of the forward pass, or of the input's gradient. The kernel's gradient never has more. */
function slidingRows(layer: ConvLayer, down: number): number {
  return (DIRECT_TAPS + DIRECT_WARPS * down) * SQUARE + haloOf(layer);
}
