import { MnistTrainError } from '../core/errors.js';
import type { EvalBatch, EventProcessor } from '../events/event-processor.js';
import type { PluginHost } from '../events/plugin-host.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { StepGroup } from '../parallel/rank.js';
import type { StepGroupReport } from '../parallel/step-group.js';
import { sumStats } from '../recipe/loss.js';
import type { LearningRates } from './learning-rates.js';
import type { RunProfile } from './profile.js';
import type { Pace, Schedule, Workers } from './workers.js';

export interface RunParts {
  schedule: Schedule;
  rates: LearningRates;
  workers: Workers;
  interrupter: Interrupter;
  host: PluginHost;
  events: EventProcessor;
  profile?: RunProfile;
}

type StepGroupStart = Omit<StepGroup, 'learningRates'>;

/**
 * Runs the workers through a split. The next step group runs while plugins handle this one's events, but no later group
 * does.
 */
export class StepRunner {
  /** False from a step group's dispatch until its events have been delivered. */
  idle = true;
  trainSeconds = 0;
  trainedSamples = 0;
  readonly #trainPacer: StepGroupPacer;
  readonly #evalPacer: StepGroupPacer;
  #lastStepGroup?: Promise<{ stepGroup: StepGroup; reports: StepGroupReport[] }>;

  constructor(private readonly parts: RunParts) {
    const { pace, stepSeconds } = parts.workers;
    this.#trainPacer = new StepGroupPacer(pace);
    this.#evalPacer = new StepGroupPacer(pace);
    if (stepSeconds) this.#trainPacer.observe([{ seconds: stepSeconds }]);
  }

  /** The step that the workers will have reached when they answer a call made now. Plugins may not have seen it yet. */
  async stepReached(): Promise<number> {
    const last = await this.#lastStepGroup;
    return last ? last.stepGroup.afterStep + last.reports[0].records.length : this.parts.events.position.step;
  }

  /** Lets idle workers do the host-side preparation of the next step group while plugins occupy the main thread. */
  prepare(start: StepGroupStart): void {
    const { workers, rates } = this.parts;
    const length = this.#lengthFrom(start);
    if (length > 0) workers.prepare?.({ ...start, learningRates: rates.foreseen(start.afterStep, length) });
  }

  /**
   * Trains until the epoch ends or the run halts. If `wantsIdle` returns true, calls `whileIdle` after the steps in
   * flight finish.
   */
  async train(wantsIdle: () => boolean, whileIdle: () => Promise<void>): Promise<void> {
    const { workers, interrupter, host, events, profile } = this.parts;
    const { epoch, step, stats } = events.position;
    const origin = workers.now() - this.trainSeconds;
    profile?.startTraining();
    let running = this.#dispatch({ epoch, afterStep: step, afterItems: stats.samples });
    while (running) {
      const { stepGroup, reports } = await running;
      const { records, ending } = reports[0];
      const { samples } = sumStats(reports.flatMap((report) => report.records));
      const next = {
        epoch,
        afterStep: stepGroup.afterStep + records.length,
        afterItems: stepGroup.afterItems + samples,
      };
      const dispatchNext = () => (ending === 'go' ? this.#dispatch(next) : undefined);
      const before = this.trainSeconds;
      this.trainSeconds = workers.now() - origin;
      profile?.addStepGroup(
        reports.flatMap(({ timeline }) => timeline ?? []),
        this.trainSeconds - before,
      );
      this.trainedSamples += samples;
      this.#trainPacer.observe(records);
      const { failure } = reports.find((report) => report.failure) ?? {};
      if (failure) interrupter.fail(new MnistTrainError('PLUGIN_FAILED', failure));
      if (ending === 'disagreement') interrupter.fail(disagreement(next.afterStep + 1));

      const pausesNow = () => (records.length > 0 ? host.pausesAt(next.afterStep) : []);
      // Whether the next step group may run ahead is decided before plugins see this one.
      const pausesAhead = workers.pace === 'lockstep' ? undefined : pausesNow();
      running = pausesAhead?.length === 0 && !wantsIdle() ? dispatchNext() : undefined;
      const endsEpoch = next.afterItems >= workers.sizeOf('train', epoch);
      if (endsEpoch) this.prepare({ epoch: epoch + 1, afterStep: next.afterStep, afterItems: 0 });
      await events.steps(reports, stepGroup.learningRates);
      if (running) continue;
      this.idle = true;
      const pausing = pausesAhead ?? pausesNow();
      if (pausing.length > 0 && !interrupter.error) await events.pause(pausing);
      await whileIdle();
      running = dispatchNext();
    }
  }

  /** Scores the rest of a split. A stop request does not interrupt this. */
  async evaluate(split: 'valid' | 'test'): Promise<void> {
    const { schedule, workers, interrupter, events, profile } = this.parts;
    const { epoch } = events.at;
    const started = performance.now();
    let end = events.position.stats.samples;
    const dispatch = (): Promise<EvalBatch[]> | undefined => {
      if (interrupter.aborted || end >= workers.sizeOf(split, epoch)) return undefined;
      const first = end;
      end += this.#evalPacer.length * schedule.validBatchSize;
      return this.#track(workers.score(split, { epoch, first, end }));
    };
    for (let ahead = dispatch(); ahead; ) {
      const batches = await ahead;
      this.#evalPacer.observe(batches);
      ahead = dispatch();
      await events.evalBatches(batches);
    }
    profile?.addScoring(split, started);
  }

  /** Undefined if no step is to follow. */
  #dispatch(start: StepGroupStart): Promise<{ stepGroup: StepGroup; reports: StepGroupReport[] }> | undefined {
    const { workers, profile } = this.parts;
    const length = this.#lengthFrom(start);
    const learningRates = length > 0 && this.#ratesAfter(start.afterStep, length);
    if (!learningRates) return undefined;
    const stepGroup = { ...start, learningRates };
    profile?.stepGroupDispatched();
    this.#lastStepGroup = this.#track(workers.train(stepGroup).then((reports) => ({ stepGroup, reports })));
    return this.#lastStepGroup;
  }

  #lengthFrom({ epoch, afterStep, afterItems }: StepGroupStart): number {
    const { schedule, workers, interrupter, host } = this.parts;
    if (interrupter.halted || epoch > schedule.epochs) return 0;
    const leftInEpoch = Math.ceil((workers.sizeOf('train', epoch) - afterItems) / schedule.batchSize);
    const leftInRun = schedule.plannedSteps - afterStep;
    return Math.min(this.#trainPacer.length, host.stepsUntilPause(afterStep), leftInEpoch, leftInRun);
  }

  #ratesAfter(step: number, count: number): number[] | undefined {
    try {
      return this.parts.rates.after(step, count);
    } catch (error) {
      if (!(error instanceof MnistTrainError)) throw error;
      // Not thrown, because the steps that ran must still be delivered to plugins.
      this.parts.interrupter.fail(error);
      return undefined;
    }
  }

  /** A step group may fail while plugins handle the previous one. This keeps it from being an unhandled rejection. */
  #track<Result>(stepGroup: Promise<Result>): Promise<Result> {
    this.idle = false;
    stepGroup.catch(() => undefined);
    return stepGroup;
  }
}

function disagreement(step: number): MnistTrainError {
  const message = `Only some workers had a batch for step ${step}, so none ran it. All must have equally many batches.`;
  return new MnistTrainError('WORKER_FAILED', message);
}

/**
 * The target duration of a step group. Each dispatch costs a few milliseconds when workers occupy every core, but
 * plugins must still get events promptly.
 */
const GROUP_SECONDS = { cpu: 0.12, gpu: 0.06, lockstep: 0 };
/**
 * A step group is at most this many times as long as the previous one, since one step is a poor predictor of the next.
 * On a GPU a whole epoch may fit in one group, and a series of short groups would leave the GPU idle while plugins warm
 * up.
 */
const MAX_GROWTH = { cpu: 8, gpu: 1024, lockstep: 1 };

/** Chooses how many steps, or evaluation batches, go into the next step group. */
class StepGroupPacer {
  #length = 1;

  constructor(private readonly pace: Pace) {}

  get length(): number {
    return this.#length;
  }

  observe(timed: readonly { seconds: number }[]): void {
    if (timed.length === 0) return;
    const secondsEach = timed.reduce((sum, { seconds }) => sum + seconds, 0) / timed.length;
    const fitting = Math.floor(GROUP_SECONDS[this.pace] / secondsEach);
    this.#length = Math.max(1, Math.min(fitting, MAX_GROWTH[this.pace] * this.#length));
  }
}
