import { MnistTrainError } from '../core/errors.js';
import type { EvalBatch, EventProcessor } from '../events/event-processor.js';
import type { PluginHost } from '../events/plugin-host.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { Span } from '../parallel/rank.js';
import type { SpanReport } from '../parallel/step.js';
import { sumTallies } from '../recipe/loss.js';
import type { LearningRates } from './learning-rates.js';
import type { RunProfile } from './profile.js';
import { SpanPacer } from './span-pacer.js';
import type { Course, Workers } from './workers.js';

export interface RunParts {
  course: Course;
  rates: LearningRates;
  workers: Workers;
  interrupter: Interrupter;
  host: PluginHost;
  events: EventProcessor;
  profile?: RunProfile;
}

type SpanStart = Omit<Span, 'learningRates'>;

/** Takes the workers through a split. The next span runs while plugins hear of this one, and no further ahead. */
export class SpanRunner {
  /** False from a span's dispatch until its events have been delivered. */
  idle = true;
  trainSeconds = 0;
  trainedSamples = 0;
  readonly #trainPacer: SpanPacer;
  readonly #evalPacer: SpanPacer;
  #lastSpan?: Promise<{ span: Span; reports: SpanReport[] }>;

  constructor(private readonly parts: RunParts) {
    const { pace, stepSeconds } = parts.workers;
    this.#trainPacer = new SpanPacer(pace);
    this.#evalPacer = new SpanPacer(pace);
    if (stepSeconds) this.#trainPacer.observe([{ seconds: stepSeconds }]);
  }

  /** The step after which the workers answer a call that is made now. Plugins may not have heard of it yet. */
  async stepReached(): Promise<number> {
    const last = await this.#lastSpan;
    return last ? last.span.afterStep + last.reports[0].records.length : this.parts.events.position.step;
  }

  /** Gives idle workers the host's part of the next span, to do while plugins have the main thread. */
  prepare(start: SpanStart): void {
    const { workers, rates } = this.parts;
    const length = this.#lengthFrom(start);
    if (length > 0) workers.prepare?.({ ...start, learningRates: rates.foreseen(start.afterStep, length) });
  }

  /** Trains to the epoch's end or a halt. Whenever `wantsIdle`, it lets the workers run dry and calls `whileIdle`. */
  async train(wantsIdle: () => boolean, whileIdle: () => Promise<void>): Promise<void> {
    const { workers, interrupter, host, events, profile } = this.parts;
    const { epoch, step, tally } = events.position;
    const origin = workers.now() - this.trainSeconds;
    profile?.startTraining();
    let running = this.#dispatch({ epoch, afterStep: step, afterItems: tally.samples });
    while (running) {
      const { span, reports } = await running;
      const { records, ending } = reports[0];
      const { samples } = sumTallies(reports.flatMap((report) => report.records));
      const next = { epoch, afterStep: span.afterStep + records.length, afterItems: span.afterItems + samples };
      const dispatchNext = () => (ending === 'go' ? this.#dispatch(next) : undefined);
      const before = this.trainSeconds;
      this.trainSeconds = workers.now() - origin;
      profile?.addSpan(
        reports.flatMap(({ timeline }) => timeline ?? []),
        this.trainSeconds - before,
      );
      this.trainedSamples += samples;
      this.#trainPacer.observe(records);
      if (ending === 'disagreement') interrupter.fail(disagreement(next.afterStep + 1));

      const pausesNow = () => (records.length > 0 ? host.pausesAt(next.afterStep) : []);
      // Whether a span may run ahead is settled before plugins hear of this one.
      const pausesAhead = workers.pace === 'lockstep' ? undefined : pausesNow();
      running = pausesAhead?.length === 0 && !wantsIdle() ? dispatchNext() : undefined;
      const endsEpoch = next.afterItems >= workers.sizeOf('train', epoch);
      if (endsEpoch) this.prepare({ epoch: epoch + 1, afterStep: next.afterStep, afterItems: 0 });
      await events.steps(reports, span.learningRates);
      if (running) continue;
      this.idle = true;
      const pausing = pausesAhead ?? pausesNow();
      if (pausing.length > 0 && !interrupter.error) await events.pause(pausing);
      await whileIdle();
      running = dispatchNext();
    }
  }

  /** Scores the rest of a split. A stop does not cut it short. */
  async evaluate(split: 'valid' | 'test'): Promise<void> {
    const { course, workers, interrupter, events, profile } = this.parts;
    const { epoch } = events.at;
    const started = performance.now();
    let end = events.position.tally.samples;
    const dispatch = (): Promise<EvalBatch[]> | undefined => {
      if (interrupter.aborted || end >= workers.sizeOf(split, epoch)) return undefined;
      const first = end;
      end += this.#evalPacer.length * course.validBatchSize;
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
  #dispatch(start: SpanStart): Promise<{ span: Span; reports: SpanReport[] }> | undefined {
    const { workers, profile } = this.parts;
    const length = this.#lengthFrom(start);
    const learningRates = length > 0 && this.#ratesAfter(start.afterStep, length);
    if (!learningRates) return undefined;
    const span = { ...start, learningRates };
    profile?.spanDispatched();
    this.#lastSpan = this.#track(workers.train(span).then((reports) => ({ span, reports })));
    return this.#lastSpan;
  }

  #lengthFrom({ epoch, afterStep, afterItems }: SpanStart): number {
    const { course, workers, interrupter, host } = this.parts;
    if (interrupter.halted || epoch > course.epochs) return 0;
    const leftInEpoch = Math.ceil((workers.sizeOf('train', epoch) - afterItems) / course.batchSize);
    const leftInRun = course.plannedSteps - afterStep;
    return Math.min(this.#trainPacer.length, host.stepsUntilPause(afterStep), leftInEpoch, leftInRun);
  }

  #ratesAfter(step: number, count: number): number[] | undefined {
    try {
      return this.parts.rates.after(step, count);
    } catch (error) {
      if (!(error instanceof MnistTrainError)) throw error;
      // Plugins have yet to hear of the steps that ran.
      this.parts.interrupter.fail(error);
      return undefined;
    }
  }

  /** A span may fail while plugins are busy with the one before. Its rejection then waits to be awaited. */
  #track<Result>(span: Promise<Result>): Promise<Result> {
    this.idle = false;
    span.catch(() => undefined);
    return span;
  }
}

function disagreement(step: number): MnistTrainError {
  const message = `Only some workers had a batch for step ${step}, so none ran it. All must have equally many batches.`;
  return new MnistTrainError('WORKER_FAILED', message);
}
