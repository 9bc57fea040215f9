import { MnistTrainError } from '../core/errors.js';
import type { Predictions, Scores, Split } from '../core/values.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { StepGroupReport } from '../parallel/step-group.js';
import { type BatchStats, scoresOf, sumStats } from '../recipe/loss.js';
import type { At, Plugin, Progress } from './contract.js';
import type { MetricAggregator } from './metric-summary.js';
import type { Delivery, PluginHost } from './plugin-host.js';
import { afterEpoch, afterSplit, type Position, START } from './position.js';

/** Names that only the engine may log under a data split. */
export const ENGINE_METRICS = ['loss', 'accuracy', 'learning_rate', 'throughput'];

export interface EvalBatch extends BatchStats {
  predictions: Predictions;
  seconds: number;
}

/** Turns the ranks' reports into one ordered stream of events and metrics. */
export class EventProcessor {
  #position: Position;
  #split: Split = 'train';
  #total?: number;
  #diverged = false;

  constructor(
    private readonly host: PluginHost,
    private readonly metrics: MetricAggregator,
    private readonly interrupter: Interrupter,
    start = START,
  ) {
    this.#position = start;
    if (start.phase === 'valid' && start.stats.samples > 0) metrics.cutShort = { split: 'valid', epoch: start.epoch };
  }

  /** The position of the last event delivered to plugins. */
  get position(): Position {
    return this.#position;
  }

  /** The last step delivered, and the last epoch started. */
  get at(): At {
    return { step: this.#position.step, epoch: Math.max(1, this.#position.epochsBegun) };
  }

  get diverged(): boolean {
    return this.#diverged;
  }

  device(name: string): Promise<void> {
    const event = this.metrics.record({ name: 'device', split: 'system' }, name, this.at);
    return this.host.deliver([{ hook: 'onMetric', event }]);
  }

  startEpoch(): Promise<void> {
    this.#position = { ...this.#position, epochsBegun: this.#position.epoch };
    return this.host.deliver([{ hook: 'onEpochStart', event: this.at }]);
  }

  startSplit(split: Split, total: number | undefined): Promise<void> {
    this.#split = split;
    this.#total = total;
    return this.host.deliver([{ hook: 'onSplitStart', event: { ...this.at, split, progress: this.#progress } }]);
  }

  /** `reports` has one entry per rank, and all cover the same steps. */
  steps(reports: readonly StepGroupReport[], learningRates: readonly number[]): Promise<void> {
    return this.host.deliver(this.#stepEvents(reports, learningRates));
  }

  pause(plugins: readonly Plugin[]): Promise<void> {
    return this.host.deliver([{ hook: 'onPause', event: this.at, only: plugins }]);
  }

  evalBatches(batches: readonly EvalBatch[]): Promise<void> {
    return this.host.deliver(this.#evalEvents(batches));
  }

  /** Flushes before and after, so that loggers have written the split's metrics by the time `onSplitEnd` is called. */
  async endSplit(): Promise<Scores | undefined> {
    await this.host.deliver([{ hook: 'flush' }]);
    const { stats } = this.#position;
    if (!this.interrupter.halted) this.#total ??= stats.samples;
    const isCutShort = this.#split !== 'train' && stats.samples !== this.#total;
    this.metrics.cutShort = isCutShort ? { split: this.#split, epoch: this.at.epoch } : undefined;
    const scores = stats.samples === 0 ? undefined : scoresOf(stats);
    const event = { ...this.at, ...scores, split: this.#split, progress: this.#progress };
    await this.host.deliver([{ hook: 'onSplitEnd', event }, { hook: 'flush' }]);
    this.#position = afterSplit(this.#position, this.#split, scores);
    return scores;
  }

  /** Skips `onEpochEnd` if the run was halted during the epoch (by a failed flush, say), or if it had no steps. */
  async endEpoch(): Promise<void> {
    if (this.interrupter.halted) return;
    const { train, valid } = this.#position;
    const marked = this.host.isProvisional && { provisional: true as const };
    if (train) await this.host.deliver([{ hook: 'onEpochEnd', event: { ...this.at, train, valid, ...marked } }]);
    this.#position = afterEpoch(this.#position);
  }

  /** Fails the run. No later step or batch is delivered. */
  diverge(what: string): void {
    this.#diverged = true;
    const remedy = 'Training has diverged: lower `learningRate`, or check `normalize` and the model.';
    this.interrupter.fail(new MnistTrainError('DIVERGED', `${what}. ${remedy}`));
  }

  get #progress(): Progress {
    const items = this.#position.stats.samples;
    return this.#total === undefined ? { items } : { items, total: this.#total };
  }

  #count(batch: BatchStats, steps: 0 | 1): void {
    const { step, stats } = this.#position;
    this.#position = { ...this.#position, step: step + steps, stats: sumStats([stats, batch]) };
  }

  *#stepEvents(reports: readonly StepGroupReport[], learningRates: readonly number[]): Generator<Delivery> {
    for (let i = 0; i < reports[0].records.length && !this.#diverged; i++) {
      const records = reports.map((report) => report.records[i]);
      const broken = records.find((record) => !Number.isFinite(record.lossSum));
      if (broken) return this.diverge(`The loss at step ${this.at.step + 1} is ${broken.lossSum}`);
      const { seconds, lossGain = 1 } = records[0];
      const batch = sumStats(records);
      batch.lossSum *= lossGain;
      this.#count(batch, 1);
      const { loss, accuracy } = scoresOf(batch);
      const learningRate = learningRates[i];
      const { step, epoch } = this.at;
      const batchSize = batch.samples;
      const progress = this.#progress;
      yield { hook: 'onStep', event: { step, epoch, loss, accuracy, batchSize, learningRate, seconds, progress } };
      yield* this.#batchMetrics(batch, seconds);
      yield this.#metric('learning_rate', learningRate, batchSize);
    }
  }

  *#evalEvents(batches: readonly EvalBatch[]): Generator<Delivery> {
    for (const batch of batches) {
      const split = this.#split;
      const first = this.#position.stats.samples;
      if (!Number.isFinite(batch.lossSum))
        return this.diverge(`The ${split} loss after step ${this.at.step} is not finite`);
      this.#count(batch, 0);
      const { predictions } = batch;
      const progress = this.#progress;
      yield { hook: 'onEvalBatch', event: { ...this.at, ...scoresOf(batch), split, first, predictions, progress } };
      yield* this.#batchMetrics(batch, batch.seconds);
    }
  }

  *#batchMetrics({ samples, lossSum, correct }: BatchStats, seconds: number): Generator<Delivery> {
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
