// The memory that the worker threads of one process share. The main thread allocates it, and sends it to each.

import type { Placement, SharedMemory } from '../backends/backend.js';
import type { Model } from '../model/model.js';
import { StepCoordinator } from './step-coordinator.js';
import type { SyncCounters } from './sync/shared-parameters.js';
import { allocateSyncCounters } from './sync/shared-parameters.js';
import { sharedIntegers } from './sync/strategy.js';
import type { TransportMemory } from './transport/threads.js';
import { ThreadTransport } from './transport/threads.js';

export interface GroupMemory {
  transport: TransportMemory;
  coordinator: SharedArrayBuffer;
  /** The interrupter's flag. */
  halt: Int32Array;
  chunkClaims: Int32Array;
  /** Present if the threads share one copy of the model. */
  shared?: { parameters: SharedMemory; counters: SyncCounters };
}

export function allocateGroupMemory(placement: Placement, { tensors }: Model, halt: Int32Array): GroupMemory {
  const { workers, processes, exchange, sharedBytes } = placement;
  const sizes = workers > 1 && !processes ? sharedBytes : undefined;
  const shared = sizes && {
    parameters: Object.fromEntries(Object.entries(sizes).map(([name, bytes]) => [name, new SharedArrayBuffer(bytes)])),
    counters: allocateSyncCounters(exchange.slots, tensors),
  };
  // Batch normalization sums two doubles for each channel. With shared parameters, nothing else is exchanged.
  const batchSums = 4 * Math.max(0, ...tensors.map(({ role, size }) => (role === 'statistic' ? size : 0)));
  const length = workers === 1 ? 0 : Math.max(batchSums, shared ? 0 : exchange.length);
  return {
    transport: ThreadTransport.allocate(workers / (processes?.count ?? 1), { slots: exchange.slots, length }),
    coordinator: StepCoordinator.allocate(),
    halt,
    chunkClaims: sharedIntegers(exchange.slots),
    shared,
  };
}
