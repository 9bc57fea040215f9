import type { TensorSpec } from './plan.js';

/** Sets the offsets, trained tensors first, and returns the tensors in that order. */
export function placeTensors(tensors: TensorSpec[]): TensorSpec[] {
  const ordered = tensors.toSorted((a, b) => Number(b.role === 'trained') - Number(a.role === 'trained'));
  let offset = 0;
  for (const tensor of ordered) {
    tensor.offset = offset;
    offset += tensor.size;
  }
  return ordered;
}
