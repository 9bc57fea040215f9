import type {
  InferenceJob,
  Job,
  Placement,
  Predictor,
  Replica,
  ReplicaModule,
  Step,
  Steps,
} from '../backends/backend.js';
import type { FirstUseCheck } from '../backends/first-use-check.js';
import type { Transport } from '../backends/reduction.js';
import { Profiler } from '../core/profiler.js';
import type { MemoryUse } from '../core/values.js';
import { weightOf } from '../recipe/class-weights.js';
import { OPTIMIZERS } from '../recipe/optimizers.js';
import { sampleOrder } from '../recipe/recipe.js';
import type { GroupMemory } from './group-memory.js';
import { StepCoordinator } from './step-coordinator.js';
import { type PackedReport, runStepGroup } from './step-group.js';
import { allReduceSync } from './sync/all-reduce.js';
import { localSync } from './sync/local.js';
import { SharedParameterSync } from './sync/shared-parameters.js';
import type { GradientSync } from './sync/strategy.js';
import { Claims } from './sync/strategy.js';
import { MpiTransport } from './transport/mpi/transport.js';
import { ThreadTransport } from './transport/threads.js';

/**
 * One step for each learning rate, starting after step `afterStep` of the run and `afterItems` samples of the epoch.
 */
export interface StepGroup {
  epoch: number;
  afterStep: number;
  afterItems: number;
  learningRates: number[];
}

/** `weights`, and any of the optimizer's vectors, by name. */
export type ReplicaState = Record<string, Float32Array>;

interface EpochOrder {
  epoch: number;
  rows: Int32Array;
}

/** One worker's side of a run, or of an inference. Each public method is a task that the main thread can send it. */
export class Rank {
  #prepared?: { stepGroup: StepGroup; steps: Steps };

  readonly #coordinator: StepCoordinator;
  /** Absent in inference. */
  readonly #sync?: GradientSync;

  /** `thread` is the worker's index within this process. */
  static async start(
    job: Job | InferenceJob,
    placement: Placement,
    memory: GroupMemory,
    thread: number,
  ): Promise<Rank> {
    const { processes, settings, workers } = placement;
    const profiler = placement.profile ? new Profiler() : undefined;
    const transport = processes
      ? new MpiTransport(memory.transport, thread, processes, profiler)
      : new ThreadTransport(memory.transport, thread, profiler);
    const context = { rank: transport.rank, workers, settings, sharedMemory: memory.shared?.parameters, profiler };
    const backend: ReplicaModule = await import(placement.replicaModule);
    // Computed now, while the GPU's context is still being created.
    const order = 'recipe' in job && placement.devices[0].kind === 'gpu' ? orderOf(job, 1) : undefined;
    const predictor = await ('recipe' in job
      ? backend.createReplica(job, context)
      : backend.createPredictor(job, context));
    return new Rank(job, predictor, transport, memory, profiler, order);
  }

  private constructor(
    private readonly job: Job | InferenceJob,
    private readonly predictor: Predictor,
    private readonly transport: ThreadTransport,
    memory: GroupMemory,
    private readonly profiler?: Profiler,
    private order?: EpochOrder,
  ) {
    this.#coordinator = new StepCoordinator(transport, memory.halt, memory.coordinator);
    if ('recipe' in job) this.#sync = chooseSync(predictor as Replica, transport, memory, profiler);
  }

  async checkFirstUse(check: FirstUseCheck): Promise<boolean> {
    const { checkFirstUse } = await import('../backends/first-use-check.js');
    return checkFirstUse(this.job, this.predictor, this.transport.workers, check);
  }

  trainStepGroup(stepGroup: StepGroup): PackedReport {
    const { profiler, transport } = this;
    const { sync } = this.#training;
    profiler?.start();
    const prepared = this.#prepared;
    const steps = prepared && sameStepGroup(stepGroup, prepared.stepGroup) ? prepared.steps : this.#stepsOf(stepGroup);
    const loop = { sync, coordinator: this.#coordinator, workers: transport.workers, profiler };
    const report = runStepGroup(loop, steps, stepGroup.learningRates.length);
    sync.fence?.();
    return profiler ? { ...report, timeline: profiler.finish() } : report;
  }

  /** Does the host's work for a step group ahead of time. It is harmless if a different step group runs next. */
  prepareStepGroup(stepGroup: StepGroup): void {
    const steps = this.#stepsOf(stepGroup);
    this.#prepared = { stepGroup, steps };
    if (steps.length > 0) this.#sync?.prepareSteps?.(steps);
  }

  logits(pixels: Uint8Array): Float32Array {
    return pixels.length === 0 ? new Float32Array() : this.predictor.logits(pixels);
  }

  read(vectors: readonly string[]): ReplicaState {
    return Object.fromEntries(vectors.map((name) => [name, this.#training.replica.read(name)]));
  }

  /** Every rank must be sent the same state. */
  write(state: ReplicaState): void {
    this.#sync?.fence?.();
    for (const [name, values] of Object.entries(state)) this.#training.replica.write(name, values);
  }

  memory(): MemoryUse | undefined {
    return this.predictor.memory();
  }

  releaseMemory(): void {
    this.predictor.releaseMemory();
  }

  dispose(): void {
    this.predictor.dispose();
  }

  get #training(): Job & { replica: Replica; sync: GradientSync } {
    if (!('recipe' in this.job)) throw new Error('it was started for inference');
    return { ...this.job, replica: this.predictor as Replica, sync: this.#sync as GradientSync };
  }

  #stepsOf({ epoch, afterStep, afterItems, learningRates }: StepGroup): Steps {
    const { recipe, dataset } = this.#training;
    const { batchSize, weightDecay, optimizer, classWeights } = recipe;
    const { rank, workers } = this.transport;
    const { labels } = dataset.splits.train;
    if (this.order?.epoch !== epoch) this.order = orderOf(this.#training, epoch);
    const order = this.order.rows;
    const stepAt = (index: number): Step => {
      const first = afterItems + index * batchSize;
      const size = Math.min(batchSize, labels.length - first);
      const weight = classWeights ? weightOf(order.subarray(first, first + size), labels, classWeights) : size;
      const learningRate = learningRates[index];
      return {
        batch: { epoch, order, first, size, weight, rank, workers },
        scalars: OPTIMIZERS[optimizer].scalars({ step: afterStep + index + 1, learningRate, weightDecay }),
      };
    };
    const made: Step[] = [];
    return {
      length: Math.min(learningRates.length, Math.ceil((labels.length - afterItems) / batchSize)),
      at(index) {
        made[index] ??= stepAt(index);
        return made[index];
      },
    };
  }
}

function chooseSync(replica: Replica, transport: Transport, memory: GroupMemory, profiler?: Profiler): GradientSync {
  if (transport.workers === 1) return localSync(replica, profiler);
  const claims = new Claims(memory.chunkClaims);
  if (replica.shared && memory.shared)
    return new SharedParameterSync(replica.shared, transport, claims, memory.shared.counters, profiler);
  return allReduceSync(replica, transport, transport instanceof MpiTransport ? undefined : claims, profiler);
}

function sameStepGroup(one: StepGroup, other: StepGroup): boolean {
  return (
    one.epoch === other.epoch &&
    one.afterStep === other.afterStep &&
    one.afterItems === other.afterItems &&
    one.learningRates.length === other.learningRates.length &&
    one.learningRates.every((rate, index) => rate === other.learningRates[index])
  );
}

function orderOf({ recipe, dataset }: Job, epoch: number): EpochOrder {
  return { epoch, rows: sampleOrder(recipe, epoch, dataset.splits.train.labels.length) };
}
