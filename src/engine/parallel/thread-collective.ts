// The collective of threads that share memory.
import type { Placement } from '../backends/backend.js';
import type { Collective } from '../backends/collective.js';
import { Barrier } from './barrier.js';
import { type ExchangeMemory, SharedMemoryExchange } from './gradient-exchange.js';
import { StepCoordinator } from './step-coordinator.js';

export interface CollectiveMemory {
  workers: number;
  barrier: SharedArrayBuffer;
  coordinator: SharedArrayBuffer;
  exchange: ExchangeMemory;
  /** The interrupter's flag. */
  halt: Int32Array;
}

export function collectiveMemory({ workers, exchange }: Placement, halt: Int32Array): CollectiveMemory {
  return {
    workers,
    barrier: new Barrier(workers).memory,
    coordinator: StepCoordinator.allocate(),
    exchange: SharedMemoryExchange.allocate(workers === 1 ? { slots: 0, length: 0 } : exchange),
    halt,
  };
}

export function threadCollective(memory: CollectiveMemory, rank: number): Collective {
  const { workers } = memory;
  const barrier = new Barrier(workers, memory.barrier);
  const coordinator = new StepCoordinator(workers, barrier, memory.halt, memory.coordinator);
  const exchange = new SharedMemoryExchange(rank, workers, barrier, memory.exchange);
  return {
    rank,
    workers,
    decide: (hasBatch) => coordinator.decide(hasBatch),
    claim: (slot) => exchange.claim(slot),
    sum: (...parts) => exchange.sum(...parts),
    abort: () => barrier.abort(),
  };
}
