import type { Topology } from './model.js';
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

/** In place: the statistics of the topology's `frozen_statistics` no longer move. */
export function freezeStatistics(
  specs: TensorSpec[],
  { frozen_statistics: layers = [] }: Partial<Topology>,
): TensorSpec[] {
  for (const spec of specs) {
    if (spec.role !== 'statistic' || !layers.includes(spec.name.slice(0, spec.name.lastIndexOf('/')))) continue;
    spec.role = 'frozen';
    delete spec.momentum;
  }
  return specs;
}
