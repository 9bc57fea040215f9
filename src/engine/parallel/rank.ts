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
import { HookRunner } from '../backends/worker-hooks.js';
import { Profiler } from '../core/profiler.js';
import { imageShape } from '../core/shape.js';
import type { MemoryUse } from '../core/values.js';
import { applyMask } from '../graph/weights.js';
import { OPTIMIZERS } from '../recipe/optimizers.js';
import { EpochSamples, type RecentLosses, type SampleChange } from './epoch-samples.js';
import type { GroupMemory } from './group-memory.js';
import { StepCoordinator } from './step-coordinator.js';
import { type PackedReport, runStepGroup, stepsIn } from './step-group.js';
import { allReduceSync } from './sync/all-reduce.js';
import { localSync } from './sync/local.js';
import { SharedParameterSync } from './sync/shared-parameters.js';
import type { GradientSync } from './sync/strategy.js';
import { Claims } from './sync/strategy.js';
import { MpiTransport } from './transport/mpi/transport.js';
import { ThreadTransport } from './transport/threads.js';
import { loadWorkerHooks } from './worker-modules.js';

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

/** One worker's side of a run, or of an inference. Each public method is a task that the main thread can send it. */
export class Rank {
  #prepared?: { stepGroup: StepGroup; steps: Steps };
  #mask?: Uint8Array;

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
    const { processes, settings, workers, workerModules = [] } = placement;
    const profiler = placement.profile ? new Profiler() : undefined;
    const transport = processes
      ? new MpiTransport(memory.transport, thread, processes, profiler)
      : new ThreadTransport(memory.transport, thread, profiler);
    const { rank } = transport;
    const hasHooks = workerModules.length > 0;
    const context = { rank, workers, settings, sharedMemory: memory.shared?.parameters, profiler, hasHooks };
    const backend: ReplicaModule = await import(placement.replicaModule);
    if (!('recipe' in job)) return new Rank(job, await backend.createPredictor(job, context), transport, memory);
    const hooks = hasHooks
      ? new HookRunner(await loadWorkerHooks(workerModules), job.recipe.seed, imageShape(job.dataset))
      : undefined;
    const samples = new EpochSamples(job, { rank, workers });
    // The order is computed now, while the GPU's context is still being created.
    if (placement.devices[0].kind === 'gpu') samples.batchesOf(1);
    return new Rank(job, await backend.createReplica(job, context), transport, memory, profiler, samples, hooks);
  }

  private constructor(
    private readonly job: Job | InferenceJob,
    private readonly predictor: Predictor,
    private readonly transport: ThreadTransport,
    memory: GroupMemory,
    private readonly profiler?: Profiler,
    private readonly samples?: EpochSamples,
    private readonly hooks?: HookRunner,
  ) {
    this.#coordinator = new StepCoordinator(transport, memory.halt, memory.coordinator);
    if ('recipe' in job) this.#sync = chooseSync(predictor as Replica, transport, memory, profiler);
  }

  async checkFirstUse(check: FirstUseCheck): Promise<boolean> {
    const { checkFirstUse } = await import('../backends/first-use-check.js');
    return checkFirstUse(this.job, this.predictor, this.transport.workers, check);
  }

  trainStepGroup(stepGroup: StepGroup): PackedReport {
    const { profiler, transport, hooks } = this;
    const { sync, samples } = this.#training;
    profiler?.start();
    const prepared = this.#prepared;
    const steps = prepared && sameStepGroup(stepGroup, prepared.stepGroup) ? prepared.steps : this.#stepsOf(stepGroup);
    const loop = { sync, coordinator: this.#coordinator, workers: transport.workers, hooks, profiler };
    const report = runStepGroup(loop, steps, stepGroup.learningRates.length);
    const ran = stepsIn(report);
    if (ran > 0) samples.ran(steps.at(0).batch, steps.at(ran - 1).batch);
    sync.fence?.();
    return profiler ? { ...report, timeline: profiler.finish() } : report;
  }

  /** Does the host's work for a step group ahead of time. It is harmless if a different step group runs next. */
  prepareStepGroup(stepGroup: StepGroup): void {
    const steps = this.#stepsOf(stepGroup);
    this.#prepared = { stepGroup, steps };
    if (steps.length > 0 && !this.hooks) this.#sync?.prepareSteps?.(steps);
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
    for (const [name, values] of Object.entries(state)) {
      const mask = name === 'weights' && this.#mask;
      this.#training.replica.write(name, mask ? applyMask(values.slice(), mask) : values);
    }
  }

  steer(change: SampleChange): void {
    this.#prepared = undefined;
    this.#training.samples.change(change);
  }

  /** Every rank must be sent the same mask. */
  setMask(mask: Uint8Array | undefined): void {
    this.#mask = mask;
    this.#training.replica.setMask(mask);
    if (mask) this.write(this.read(['weights']));
  }

  takeLosses(): RecentLosses | undefined {
    return this.#training.samples.takeLosses();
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

  get #training(): Job & { replica: Replica; sync: GradientSync; samples: EpochSamples } {
    if (!('recipe' in this.job)) throw new Error('it was started for inference');
    return {
      ...this.job,
      replica: this.predictor as Replica,
      sync: this.#sync as GradientSync,
      samples: this.samples as EpochSamples,
    };
  }

  #stepsOf({ epoch, afterStep, afterItems, learningRates }: StepGroup): Steps {
    const { recipe, dataset, samples } = this.#training;
    const { batchSize, weightDecay, optimizer } = recipe;
    const { labels } = dataset.splits.train;
    const batchAt = samples.batchesOf(epoch);
    const stepAt = (index: number): Step => {
      const step = afterStep + index + 1;
      const batch = batchAt(afterItems + index * batchSize, step);
      batch.hooks = this.hooks;
      return {
        batch,
        scalars: OPTIMIZERS[optimizer].scalars({ step, learningRate: learningRates[index], weightDecay }),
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
