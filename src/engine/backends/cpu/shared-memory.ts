// The layout of the memory in which the native workers of one process keep a single model.

import type { TensorSpec } from '../../graph/weights.js';
import { weightCount } from '../../graph/weights.js';
import type { OptimizerName } from '../../recipe/optimizers.js';
import { OPTIMIZERS } from '../../recipe/optimizers.js';
import type { SharedMemory } from '../backend.js';
import { type BufferView, FLOAT } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';

export interface SharedVectors {
  /** `weights`, `gradient` and the optimizer's vectors. */
  vectors: Record<string, BufferView>;
  /** A gradient buffer for each chunk. A worker reuses a few of them, and the others are never paged in. */
  buffers: BufferView[];
}

const BUFFER = 'buffer';

/** The size of each array, by name. */
export function sharedBytes(
  tensors: readonly TensorSpec[],
  optimizer: OptimizerName,
  chunks: number,
): Record<string, number> {
  const buffers = Array.from({ length: chunks }, (_, chunk) => BUFFER + chunk);
  const names = [...Object.keys(vectorLengths(tensors, optimizer)), ...buffers];
  return Object.fromEntries(names.map((name) => [name, (weightCount(tensors) + 2 * SLACK) * FLOAT]));
}

export function sharedVectors(
  memory: SharedMemory,
  heap: Heap,
  tensors: readonly TensorSpec[],
  optimizer: OptimizerName,
): SharedVectors {
  const lengths = Object.entries(vectorLengths(tensors, optimizer));
  const buffers = Object.keys(memory).filter((name) => name.startsWith(BUFFER));
  return {
    vectors: Object.fromEntries(lengths.map(([name, length]) => [name, heap.adopt(memory[name], length)])),
    buffers: buffers.map((name) => heap.adopt(memory[name], weightCount(tensors))),
  };
}

function vectorLengths(tensors: readonly TensorSpec[], optimizer: OptimizerName): Record<string, number> {
  const state = OPTIMIZERS[optimizer].vectors.map((name) => [name, weightCount(tensors, 'trained')]);
  return { weights: weightCount(tensors), gradient: weightCount(tensors), ...Object.fromEntries(state) };
}
