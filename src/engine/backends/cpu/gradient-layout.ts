// Gradients are summed in the layout that the kernels like, and put into the weights' layout once a step.
import type { TensorSpec } from '../../model/plan.js';
import { FLOAT, type Heap } from './heap.js';

export interface GradientLayout {
  /** In floats, by tensor name. A statistic's place holds the batch's value. Frozen tensors have none. */
  offsets: Map<string, number>;
  length: number;
}

export function gradientLayout(tensors: readonly TensorSpec[]): GradientLayout {
  const offsets = new Map<string, number>();
  let length = 0;
  for (const tensor of tensors.filter(({ role }) => role !== 'frozen')) {
    offsets.set(tensor.name, length);
    length += isKernel(tensor) ? flippedSize(tensor) : wholeVectors(tensor.size);
  }
  return { offsets, length };
}

export function isKernel(tensor: TensorSpec): boolean {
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
    const plainLine = plain + line * run * channels * FLOAT;
    const flippedLine = flipped + line * stride * FLOAT;
    if (way === 'there') heap.kernels.transpose(plainLine, channels, flippedLine, lines * stride, run, channels);
    else heap.kernels.transpose(flippedLine, lines * stride, plainLine, channels, channels, run);
  }
}

function sidesOf({ shape, size }: TensorSpec): { lines: number; run: number; stride: number; channels: number } {
  const lines = shape.length === 4 ? shape[0] : 1;
  const channels = shape[shape.length - 1];
  const run = size / lines / channels;
  return { lines, run, stride: wholeVectors(run), channels };
}

function wholeVectors(count: number): number {
  return Math.ceil(count / 4) * 4;
}
