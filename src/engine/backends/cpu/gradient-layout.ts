// Gradients are summed in the layout that the kernels like, and put into the weights' layout once a step.

import { roundUp } from '../../core/arithmetic.js';
import type { TensorSpec } from '../../model/plan.js';
import type { Heap } from './heap.js';
import { FLOAT, VECTOR } from './kernels.generated.js';

const VECTOR_FLOATS = VECTOR / FLOAT;

export interface GradientLayout {
  /** In floats, by tensor name. A statistic's place holds the batch's value. Frozen tensors have none. */
  places: Map<string, { tensor: TensorSpec; offset: number }>;
  length: number;
}

export function gradientLayout(tensors: readonly TensorSpec[]): GradientLayout {
  const places: GradientLayout['places'] = new Map();
  let length = 0;
  for (const tensor of tensors.filter(({ role }) => role !== 'frozen')) {
    places.set(tensor.name, { tensor, offset: length });
    length += isKernel(tensor) ? flippedSize(tensor) : roundUp(tensor.size, VECTOR_FLOATS);
  }
  return { places, length };
}

/** Copies a sum in the gradient layout to `gradient`, which is laid out as the weights. */
export function unpackGradient(heap: Heap, { places }: GradientLayout, sums: number, gradient: number): void {
  for (const { tensor, offset } of places.values()) {
    const [from, to] = [sums + offset * FLOAT, gradient + tensor.offset * FLOAT];
    if (isKernel(tensor)) flip(heap, tensor, to, from, 'back');
    else heap.copy(from, to, tensor.size);
  }
}

function isKernel(tensor: TensorSpec): boolean {
  return tensor.shape.length > 1;
}

export function flippedSize(kernel: TensorSpec): number {
  const { lines, stride, channels } = sidesOf(kernel);
  return channels * lines * stride;
}

/** Copies a kernel from [lines, run, channels] to [channels, lines, run in whole vectors], or back. */
export function flip(heap: Heap, kernel: TensorSpec, plain: number, flipped: number, way: 'there' | 'back'): void {
  const { lines, run, stride, channels } = sidesOf(kernel);
  for (let line = 0; line < lines; line++) {
    const plainLine = { at: plain + line * run * channels * FLOAT, stride: channels, rows: run };
    const flippedLine = { at: flipped + line * stride * FLOAT, stride: lines * stride, rows: channels };
    const [from, to] = way === 'there' ? [plainLine, flippedLine] : [flippedLine, plainLine];
    const { at, stride: fromStride, rows } = from;
    heap.kernels.transpose({ from: at, fromStride, to: to.at, toStride: to.stride, rows, columns: to.rows });
  }
}

function sidesOf({ shape, size }: TensorSpec): { lines: number; run: number; stride: number; channels: number } {
  const lines = shape.length === 4 ? shape[0] : 1;
  const channels = shape[shape.length - 1];
  const run = size / lines / channels;
  return { lines, run, stride: roundUp(run, VECTOR_FLOATS), channels };
}
