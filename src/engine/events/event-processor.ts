import type { Tally } from '../backends/backend.js';
import { MnistTrainError } from '../core/errors.js';
import type { Predictions, Scores, Split } from '../core/values.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { SpanReport } from '../parallel/rank.js';
import type { At, Plugin } from './contract.js';
import type { MetricBook } from './metric-book.js';
import type { Delivery, PluginHost } from './plugin-host.js';
import { SplitProgress, scoresOf } from './split-progress.js';

/** Names that only the engine may log under a data split. */
export const ENGINE_METRICS = ['loss', 'accuracy', 'learning_rate', 'throughput'];

export interface EvalBatch extends Tally {
  predictions: Predictions;
  seconds: number;
}

/** Turns the ranks' reports into one ordered stream of events and metrics. */
export class EventProcessor {
  /** The last step that was delivered, and the epoch under way. */
  readonly at: At;
  #split: Split = 'train';
  #progress = new SplitProgress(undefined);
  #diverged = false;

  constructor(
    private readonly host: PluginHost,
    private readonly metrics: MetricBook,
    private readonly interrupter: Interrupter,
    start: At = { step: 0, epoch: 1 },
  ) {
    this.at = { step: start.step, epoch: start.epoch };
  }

  /** The sums of the split under way. */
  get tally(): Tally {
    return this.#progress.tally;
  }

  get diverged(): boolean {
    return this.#diverged;
  }

  device(name: string): Promise<void> {
    const event = this.metrics.record({ name: 'device', split: 'system' }, name, this.at);
    return this.host.deliver([{ hook: 'onMetric', event }]);
  }

  startEpoch(epoch: number): Promise<void> {
    this.at.epoch = epoch;
    return this.host.deliver([{ hook: 'onEpochStart', event: { ...this.at } }]);
  }

  startSplit(split: Split, total: number | undefined, carried?: Tally): Promise<void> {
    this.#split = split;
    this.#progress = new SplitProgress(total, carried);
    return this.host.deliver([
      { hook: 'onSplitStart', event: { ...this.at, split, progress: this.#progress.snapshot } },
    ]);
  }

  /** `reports` has one entry for each rank, all of the same steps. */
  steps(reports: readonly SpanReport[]): Promise<void> {
    return this.host.deliver(this.#stepEvents(reports));
  }

  pause(plugins: readonly Plugin[]): Promise<void> {
    return this.host.deliver([{ hook: 'onPause', event: { ...this.at }, only: plugins }]);
  }

  evalBatches(batches: readonly EvalBatch[]): Promise<void> {
    return this.host.deliver(this.#evalEvents(batches));
  }

  /** Flushes before and after, so that a logger has written the split when others hear that it ended. */
  async endSplit(): Promise<Scores | undefined> {
    await this.host.deliver([{ hook: 'flush' }]);
    if (!this.interrupter.halted) this.#progress.resolveTotal();
    const { scores, snapshot: progress } = this.#progress;
    const event = { ...this.at, ...scores, split: this.#split, progress };
    await this.host.deliver([{ hook: 'onSplitEnd', event }, { hook: 'flush' }]);
    return scores;
  }

  /** An epoch has not finished if the run was halted during it, as by a failed flush, or if it had no steps. */
  async endEpoch(train: Scores | undefined, valid: Scores | undefined): Promise<void> {
    if (this.interrupter.halted || !train) return;
    await this.host.deliver([{ hook: 'onEpochEnd', event: { ...this.at, train, valid } }]);
  }

  /** Fails the run. No later step or batch is delivered. */
  diverge(what: string): void {
    this.#diverged = true;
    const remedy = 'Training has diverged: lower --learning-rate, or check --normalize and the model.';
    this.interrupter.fail(new MnistTrainError('DIVERGED', `${what}. ${remedy}`));
  }

  *#stepEvents(reports: readonly SpanReport[]): Generator<Delivery> {
    for (let i = 0; i < reports[0].records.length && !this.#diverged; i++) {
      const shares = reports.map((report) => report.records[i]);
      const broken = shares.find((share) => !Number.isFinite(share.lossSum));
      if (broken) return this.diverge(`The loss at step ${this.at.step + 1} is ${broken.lossSum}`);
      const batch = this.#progress.add(shares);
      const { loss, accuracy } = scoresOf(batch);
      const { learningRate, seconds } = shares[0];
      const step = ++this.at.step;
      const epoch = this.at.epoch;
      const batchSize = batch.samples;
      const progress = this.#progress.snapshot;
      yield { hook: 'onStep', event: { step, epoch, loss, accuracy, batchSize, learningRate, seconds, progress } };
      yield* this.#batchMetrics(batch, seconds);
      yield this.#metric('learning_rate', learningRate, batchSize);
    }
  }

  *#evalEvents(batches: readonly EvalBatch[]): Generator<Delivery> {
    for (const batch of batches) {
      const split = this.#split;
      const first = this.tally.samples;
      if (!Number.isFinite(batch.lossSum))
        return this.diverge(`The ${split} loss after step ${this.at.step} is not finite`);
      this.#progress.add([batch]);
      const { predictions } = batch;
      const progress = this.#progress.snapshot;
      yield { hook: 'onEvalBatch', event: { ...this.at, ...scoresOf(batch), split, first, predictions, progress } };
      yield* this.#batchMetrics(batch, batch.seconds);
    }
  }

  *#batchMetrics({ samples, lossSum, correct }: Tally, seconds: number): Generator<Delivery> {
    yield this.#metric('loss', lossSum / samples, samples, 'min');
    yield this.#metric('accuracy', correct / samples, samples, 'max');
    yield this.#metric('throughput', samples / seconds, samples, 'max');
  }

  #metric(name: string, value: number, samples: number, goal?: 'min' | 'max'): Delivery {
    return {
      hook: 'onMetric',
      event: this.metrics.record({ name, split: this.#split, goal }, value, this.at, samples),
    };
  }
}
