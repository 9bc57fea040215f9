import type { Batch, Job, Placement, Replica, ReplicaModule, ReplicaState, Tally } from '../backends/backend.js';
import { shareOf } from '../core/arithmetic.js';
import type { MemoryUse } from '../core/values.js';
import { sampleOrder } from '../data/sample-order.js';
import { learningRateAt } from '../recipe/recipe.js';
import { Barrier } from './barrier.js';
import { type ExchangeMemory, SharedMemoryExchange } from './gradient-exchange.js';
import { type Decision, StepCoordinator } from './step-coordinator.js';

export interface RankSetup {
  rank: number;
  job: Job;
  placement: Placement;
  shared: { barrier: SharedArrayBuffer; coordinator: SharedArrayBuffer; exchange: ExchangeMemory; halt: Int32Array };
}

/** A run of at most `steps` steps, after step `afterStep` of the run and `afterItems` samples of the epoch. */
export interface Span {
  epoch: number;
  afterStep: number;
  afterItems: number;
  steps: number;
}

export interface StepRecord extends Tally {
  learningRate: number;
  seconds: number;
}

export interface SpanReport {
  records: StepRecord[];
  /** The coordinator's last decision: `go` if the span ran to its full length. */
  ending: Decision;
}

/** One worker's side of the run. Each public method is a task that the main thread can send it. */
export class Rank {
  #order?: { epoch: number; rows: Int32Array };
  #steps = 0;

  static async start(setup: RankSetup): Promise<Rank> {
    const { rank, job, placement, shared } = setup;
    const { workers, settings } = placement;
    const barrier = new Barrier(workers, shared.barrier);
    const exchange = new SharedMemoryExchange(rank, workers, barrier, shared.exchange);
    const { createReplica }: ReplicaModule = await import(placement.replicaModule);
    const replica = await createReplica({ ...job, rank, workers, settings, exchange });
    return new Rank(setup, replica, new StepCoordinator(workers, barrier, shared.halt, shared.coordinator));
  }

  private constructor(
    private readonly setup: RankSetup,
    private readonly replica: Replica,
    private readonly coordinator: StepCoordinator,
  ) {}

  trainSpan(span: Span): SpanReport {
    const batches = this.#batchesOf(span);
    const records: StepRecord[] = [];
    const wholeSpanAtOnce = this.setup.placement.workers === 1 && this.replica.trainSpan !== undefined;
    while (records.length < span.steps) {
      const started = performance.now();
      const granted = batches.slice(records.length, wholeSpanAtOnce ? undefined : records.length + 1);
      const decision = this.coordinator.decide(granted.length > 0);
      if (decision !== 'go') return { records, ending: decision };
      const tallies = (wholeSpanAtOnce && this.replica.trainSpan?.(granted)) || [this.replica.trainStep(granted[0])];
      const seconds = (performance.now() - started) / 1000 / granted.length;
      tallies.forEach(({ samples, lossSum, correct }, i) => {
        records.push({ samples, lossSum, correct, seconds, learningRate: granted[i].learningRate });
      });
      this.#steps = span.afterStep + records.length;
    }
    return { records, ending: 'go' };
  }

  /** The logits of this rank's share of the images. */
  logits(pixels: Uint8Array): Float32Array {
    const { rank, placement, job } = this.setup;
    const area = job.dataset.height * job.dataset.width;
    const { first, size } = shareOf(pixels.length / area, rank, placement.workers);
    return size === 0 ? new Float32Array() : this.replica.logits(pixels.subarray(first * area, (first + size) * area));
  }

  readState(): ReplicaState & { step: number } {
    return { ...this.replica.readState(), step: this.#steps };
  }

  writeState({ step, ...state }: Partial<ReplicaState & { step: number }>): void {
    this.replica.writeState(state);
    this.#steps = step ?? this.#steps;
  }

  memory(): MemoryUse | undefined {
    return this.replica.memory();
  }

  releaseMemory(): void {
    this.replica.releaseMemory();
  }

  dispose(): void {
    this.replica.dispose();
  }

  #batchesOf({ epoch, afterStep, afterItems, steps }: Span): Batch[] {
    const { recipe, dataset } = this.setup.job;
    const count = dataset.splits.train.labels.length;
    if (this.#order?.epoch !== epoch) this.#order = { epoch, rows: sampleOrder(recipe, epoch, count) };
    const batches: Batch[] = [];
    for (let first = afterItems; first < count && batches.length < steps; first += recipe.batchSize) {
      const step = afterStep + batches.length + 1;
      const size = Math.min(recipe.batchSize, count - first);
      batches.push({ step, epoch, order: this.#order.rows, first, size, learningRate: learningRateAt(recipe, step) });
    }
    return batches;
  }
}
