import { MnistTrainError } from '../core/errors.js';
import type { Dataset } from '../data/dataset.js';
import type { RunInfo } from '../events/contract.js';
import type { EvalBatch, EventProcessor } from '../events/event-processor.js';
import type { PluginHost } from '../events/plugin-host.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { SpanReport } from '../parallel/rank.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import { scoreLogits } from '../recipe/loss.js';
import { SpanPacer } from './span-pacer.js';

export interface RunParts {
  run: RunInfo;
  dataset: Dataset;
  workers: WorkerGroup;
  interrupter: Interrupter;
  host: PluginHost;
  events: EventProcessor;
}

/** Takes the workers through a split. The next span runs while plugins hear of this one, and no further ahead. */
export class SpanRunner {
  /** False from a span's dispatch until its events have been delivered. */
  idle = true;
  trainSeconds = 0;
  trainedSamples = 0;
  readonly #trainPacer: SpanPacer;
  readonly #evalPacer: SpanPacer;

  constructor(private readonly parts: RunParts) {
    const [{ kind }] = parts.run.devices;
    this.#trainPacer = new SpanPacer(kind);
    this.#evalPacer = new SpanPacer(kind);
  }

  /** Trains to the epoch's end or a halt. Whenever `wantsIdle`, it lets the workers run dry and calls `whileIdle`. */
  async train(wantsIdle: () => boolean, whileIdle: () => Promise<void>): Promise<void> {
    const { run, workers, interrupter, host, events } = this.parts;
    let [step, items, exhausted] = [events.at.step, events.tally.samples, false];
    const hasMore = () =>
      !exhausted && !interrupter.halted && items < run.data.samples.train && step < run.plannedSteps;
    const dispatch = (): Promise<SpanReport[]> => {
      const steps = Math.min(this.#trainPacer.length, host.stepsUntilPause(step), run.plannedSteps - step);
      return this.#track(
        workers.all('trainSpan', { epoch: events.at.epoch, afterStep: step, afterItems: items, steps }),
      );
    };

    const [secondsBefore, started] = [this.trainSeconds, performance.now()];
    let ahead: Promise<SpanReport[]> | undefined;
    while (ahead || hasMore()) {
      const reports = await (ahead ?? dispatch());
      this.trainSeconds = secondsBefore + (performance.now() - started) / 1000;
      const { records, ending } = reports[0];
      const samples = reports.flatMap((report) => report.records).reduce((sum, record) => sum + record.samples, 0);
      this.#trainPacer.observe(
        records.length,
        records.reduce((sum, record) => sum + record.seconds, 0),
      );
      this.trainedSamples += samples;
      [step, items, exhausted] = [step + records.length, items + samples, ending !== 'go'];
      if (ending === 'disagreement') interrupter.fail(disagreement(step + 1));

      const pausing = records.length > 0 ? host.pausesAt(step) : [];
      ahead = hasMore() && pausing.length === 0 && !wantsIdle() ? dispatch() : undefined;
      await events.steps(reports);
      if (ahead) continue;
      this.idle = true;
      if (pausing.length > 0 && !interrupter.error) await events.pause(pausing);
      await whileIdle();
    }
  }

  /** Scores the rest of a split. A stop does not cut it short. */
  async evaluate(split: 'valid' | 'test'): Promise<void> {
    const { run, interrupter, events } = this.parts;
    let next = events.tally.samples;
    const dispatch = (): Promise<EvalBatch[]> | undefined => {
      if (interrupter.aborted || next >= run.data.samples[split]) return undefined;
      const first = next;
      next += this.#evalPacer.length * run.options.validBatchSize;
      return this.#track(this.score(split, first, next));
    };
    for (let ahead = dispatch(); ahead; ) {
      const batches = await ahead;
      this.#evalPacer.observe(
        batches.length,
        batches.reduce((sum, batch) => sum + batch.seconds, 0),
      );
      ahead = dispatch();
      await events.evalBatches(batches);
    }
    this.idle = true;
  }

  /** The samples `first` to before `end`, in batches, without telling any plugin. */
  async score(split: 'valid' | 'test', first: number, end: number): Promise<EvalBatch[]> {
    const { run, dataset, workers } = this.parts;
    const [area, classes, batchSize] = [
      dataset.height * dataset.width,
      dataset.classes.length,
      run.options.validBatchSize,
    ];
    const labels = dataset.splits[split].labels.subarray(first, end);
    const started = performance.now();
    const logits = await workers.logits(dataset.splits[split].pixels.subarray(first * area, end * area));
    const secondsEach = (performance.now() - started) / 1000 / labels.length;
    return Array.from({ length: Math.ceil(labels.length / batchSize) }, (_, index) => {
      const [from, to] = [index * batchSize, (index + 1) * batchSize];
      const batch = scoreLogits(logits.subarray(from * classes, to * classes), classes, labels.subarray(from, to));
      return { ...batch, seconds: secondsEach * batch.samples };
    });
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
