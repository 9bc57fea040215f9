// A strided view reads a sample's floats in another order or shape, as NumPy's views do.

import { product } from '../core/math.js';
import type { Dims } from './op.js';

/** The most axes that a view, and so a tensor, can have. */
export const MAX_AXES = 6;

export interface Axis {
  size: number;
  /** In floats. 0 repeats a value. */
  stride: number;
}

/** Element (i, j, ...) of the view is float `offset + i * axes[0].stride + j * axes[1].stride + ...` of the tensor. */
export interface StridedView {
  offset: number;
  axes: Axis[];
}

/** The axes of a tensor whose floats are in order. */
export function axesOf(dims: Dims): Axis[] {
  return dims.map((size, axis) => ({ size, stride: product(dims.slice(axis + 1)) }));
}

/** Drops axes of size 1, and merges axes that continue each other. At least one axis remains. */
export function viewOf(given: readonly Axis[], offset = 0): StridedView {
  const axes: Axis[] = [];
  for (const { size, stride } of given.filter(({ size }) => size > 1)) {
    const outer = axes.at(-1);
    if (outer?.stride === size * stride) axes[axes.length - 1] = { size: outer.size * size, stride };
    else axes.push({ size, stride });
  }
  return { offset, axes: axes.length > 0 ? axes : [{ size: 1, stride: 1 }] };
}

/** The part of a tensor of `dims` that has the sizes `part` and begins at `start`. */
export function sliceView(dims: Dims, part: Dims, start: readonly number[]): StridedView {
  const axes = axesOf(dims);
  const offset = axes.reduce((sum, { stride }, axis) => sum + stride * start[axis], 0);
  return viewOf(
    axes.map(({ stride }, axis) => ({ size: part[axis], stride })),
    offset,
  );
}

/** Stretches the axes of size 1 to those of `target`, which has as many. */
export function broadcastView(dims: Dims, target: Dims): StridedView {
  return viewOf(axesOf(dims).map(({ size, stride }, axis) => ({ size: target[axis], stride: size > 1 ? stride : 0 })));
}

export function viewLength({ axes }: StridedView): number {
  return product(axes.map(({ size }) => size));
}

/** How many different floats it reads. */
export function coveredLength({ axes }: StridedView): number {
  return viewLength({ offset: 0, axes: axes.filter(({ stride }) => stride > 0) });
}

/** One past the last float that it reads. */
export function viewReach({ offset, axes }: StridedView): number {
  return axes.reduce((last, { size, stride }) => last + (size - 1) * stride, offset) + 1;
}

/** For a view that reads each float once: the view of its result that restores the original order. */
export function inverseView({ axes }: StridedView): StridedView {
  const inOrder = axesOf(axes.map(({ size }) => size));
  const order = [...axes.keys()].sort((a, b) => axes[b].stride - axes[a].stride);
  return viewOf(order.map((axis) => inOrder[axis]));
}
