import type {
  InferenceJob,
  Job,
  Placement,
  Predictor,
  RankContext,
  Replica,
  ReplicaModule,
  Step,
  Steps,
} from '../backends/backend.js';
import type { Collective } from '../backends/collective.js';
import type { FirstUseCheck } from '../backends/first-use-check.js';
import type { Profiler } from '../core/profiler.js';
import type { MemoryUse } from '../core/values.js';
import { weightOf } from '../recipe/class-weights.js';
import { OPTIMIZERS } from '../recipe/optimizers.js';
import { sampleOrder } from '../recipe/recipe.js';
import { type PackedReport, runStepGroup } from './step.js';

/** A step for each learning rate, after step `afterStep` of the run and `afterItems` samples of the epoch. */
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

  static async start(
    job: Job | InferenceJob,
    placement: Placement,
    collective: Collective,
    given: Pick<RankContext, 'common' | 'profiler'> = {},
  ): Promise<Rank> {
    const rankContext = { rank: collective.rank, workers: collective.workers, settings: placement.settings, ...given };
    const backend: ReplicaModule = await import(placement.replicaModule);
    // Drawn while a GPU's context is still being made.
    const order = 'recipe' in job && placement.devices[0].kind === 'gpu' ? orderOf(job, 1) : undefined;
    const predictor = await ('recipe' in job
      ? backend.createReplica(job, rankContext)
      : backend.createPredictor(job, rankContext));
    return new Rank(job, predictor, collective, given.profiler, order);
  }

  private constructor(
    private readonly job: Job | InferenceJob,
    private readonly predictor: Predictor,
    private readonly collective: Collective,
    private readonly profiler?: Profiler,
    private order?: EpochOrder,
  ) {}

  async checkFirstUse(check: FirstUseCheck): Promise<boolean> {
    const { checkFirstUse } = await import('../backends/first-use-check.js');
    return checkFirstUse(this.job, this.predictor, this.collective.workers, check);
  }

  trainStepGroup(stepGroup: StepGroup): PackedReport {
    const { collective, profiler } = this;
    profiler?.start();
    const steps =
      this.#prepared && sameStepGroup(stepGroup, this.#prepared.stepGroup)
        ? this.#prepared.steps
        : this.#stepsOf(stepGroup);
    const report = runStepGroup(
      { replica: this.#training.replica, collective, profiler },
      steps,
      stepGroup.learningRates.length,
    );
    // This rank's next task may read a common model, which another is still updating.
    collective.meet();
    return profiler ? { ...report, timeline: profiler.finish() } : report;
  }

  /** Does ahead of time what the host must do for a span. If another span comes instead, no harm is done. */
  prepareStepGroup(stepGroup: StepGroup): void {
    const steps = this.#stepsOf(stepGroup);
    this.#prepared = { stepGroup, steps };
    if (this.collective.workers === 1 && steps.length > 0) this.#training.replica.prepareSteps?.(steps);
  }

  logits(pixels: Uint8Array): Float32Array {
    return pixels.length === 0 ? new Float32Array() : this.predictor.logits(pixels);
  }

  read(vectors: readonly string[]): ReplicaState {
    return Object.fromEntries(vectors.map((name) => [name, this.#training.replica.read(name)]));
  }

  /** Every rank is to be sent the same. */
  write(state: ReplicaState): void {
    // Another may still be reading a common model, for an earlier task.
    this.collective.meet();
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

  get #training(): Job & { replica: Replica } {
    if (!('recipe' in this.job)) throw new Error('it was started for inference');
    return { ...this.job, replica: this.predictor as Replica };
  }

  #stepsOf({ epoch, afterStep, afterItems, learningRates }: StepGroup): Steps {
    const { recipe, dataset } = this.#training;
    const { batchSize, weightDecay, optimizer, classWeights } = recipe;
    const { rank, workers } = this.collective;
    const { labels } = dataset.splits.train;
    if (this.order?.epoch !== epoch) this.order = orderOf(this.#training, epoch);
    const order = this.order.rows;
    const claim = workers > 1 ? this.collective.claim : undefined;
    const stepAt = (index: number): Step => {
      const first = afterItems + index * batchSize;
      const size = Math.min(batchSize, labels.length - first);
      const weight = classWeights ? weightOf(order.subarray(first, first + size), labels, classWeights) : size;
      const learningRate = learningRates[index];
      return {
        batch: { epoch, order, first, size, weight, rank, workers, claim },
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
