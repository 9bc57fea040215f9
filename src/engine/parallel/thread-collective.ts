// The collective of threads that share memory, and through their peers of several processes.
import type { CommonMemory, Placement, Processes } from '../backends/backend.js';
import type { Collective } from '../backends/collective.js';
import type { Profiler } from '../core/profiler.js';
import { Barrier } from './barrier.js';
import { type ExchangeMemory, SharedMemoryExchange } from './gradient-exchange.js';
import { Peers } from './mpi/peers.js';
import { StepCoordinator } from './step-coordinator.js';

export interface CollectiveMemory {
  workers: number;
  processes?: Processes;
  barrier: SharedArrayBuffer;
  coordinator: SharedArrayBuffer;
  exchange: ExchangeMemory;
  common?: CommonMemory;
  /** The interrupter's flag. */
  halt: Int32Array;
}

export function ownWorkers({ workers, processes }: Pick<Placement, 'workers' | 'processes'>): number {
  return workers / (processes?.count ?? 1);
}

export function collectiveMemory(placement: Placement, halt: Int32Array): CollectiveMemory {
  const { workers, processes, exchange, commonBytes } = placement;
  const common = commonBytes && workers > 1 && !processes ? allocateCommon(commonBytes) : undefined;
  return {
    workers,
    processes,
    barrier: new Barrier(workers).memory,
    coordinator: StepCoordinator.allocate(),
    exchange: SharedMemoryExchange.allocate(workers === 1 || common ? { slots: 0, length: 0 } : exchange),
    common,
    halt,
  };
}

function allocateCommon(sizes: Record<string, number>): CommonMemory {
  return Object.fromEntries(Object.entries(sizes).map(([name, bytes]) => [name, new SharedArrayBuffer(bytes)]));
}

/** `thread` counts this process's workers. */
export function threadCollective(memory: CollectiveMemory, thread: number, profiler?: Profiler): Collective {
  const { workers, processes } = memory;
  const rank = (processes?.index ?? 0) * ownWorkers(memory) + thread;
  const barrier = new Barrier(ownWorkers(memory), memory.barrier, profiler);
  const peers = processes && new Peers(processes, barrier);
  const coordinator = new StepCoordinator(workers, barrier, memory.halt, memory.coordinator, peers);
  const exchange = new SharedMemoryExchange(rank, workers, barrier, memory.exchange, peers);
  return {
    rank,
    workers,
    decide: (hasBatch) => coordinator.decide(hasBatch),
    meet: () => barrier.arrive(),
    claim: peers ? undefined : (slot) => exchange.claim(slot),
    sum: (...parts) => exchange.sum(...parts),
    abort: () => barrier.abort(),
  };
}
