// Finished runs' curves, read from metrics.jsonl, and the range in which several of them can be told apart.
import { join } from 'node:path';
import { ifPossible } from '../../engine/core/errors.js';
import type { Metric } from '../../engine/events/contract.js';
import { numericMetrics } from '../../engine/runs/metrics-log.js';
import { RUN_FILES } from '../../engine/runs/run-files.js';
import { type RunRecord, readRun } from '../../engine/runs/run-record.js';

export type CurvePoint = Metric & { value: number };
export type Range = [low: number, high: number];

/** A loss above this many times an untrained model's is off the scale. */
const LOSS_CEILING = 4;
/** A training loss that ends above this share of an untrained model's has not recovered. */
const RECOVERED_LOSS = 0.9;

const keyOf = ({ split, name }: Pick<Metric, 'split' | 'name'>): string => `${split}/${name}`;

export class RunCurves {
  readonly #record: RunRecord | undefined;
  /** By curve: the range of all its values, and of those that are not off the scale. */
  readonly #ranges = new Map<string, { all: Range; onScale?: Range }>();
  #untrainedLoss?: number;
  #recentLoss = 0;
  #leftScale = false;

  constructor(private readonly folder: string) {
    this.#record = ifPossible(() => readRun(folder).record);
  }

  /**
   * The range to plot a curve of these runs in, once their points have been read. Undefined if everything fits.
   * Runs that diverged, and losses far above an untrained model's, do not widen it.
   */
  static rangeOf(runs: readonly RunCurves[], curve: Pick<Metric, 'split' | 'name'>): Range | undefined {
    const key = keyOf(curve);
    const steady = runs.flatMap((run) => (run.#hasDiverged ? [] : (run.#ranges.get(key)?.onScale ?? [])));
    if (steady.length === 0) return undefined;
    const [least, most] = [Math.min(...steady), Math.max(...steady)];
    const margin = 0.05 * (most - least || Math.abs(most) || 1);
    const [low, high] = [least - margin, most + margin];
    const fits = runs.every((run) => run.#ranges.get(key)?.all.every((it) => it >= low && it <= high) ?? true);
    return fits ? undefined : [least < 0 ? low : Math.max(0, low), high];
  }

  /** Yields each training and system metric, and then the scores of each whole validation or test pass. */
  async *points(warn: (message: string) => void): AsyncGenerator<CurvePoint> {
    /** A pass is logged batch by batch at one step, so its last running mean is its score. */
    const scores = new Map<string, CurvePoint>();
    /** The pass that the log ends in. Only that one can have been cut short, because a resumed run finishes it. */
    let open: { split: 'valid' | 'test'; step: number; batches: number } | undefined;
    for await (const metric of numericMetrics(join(this.folder, RUN_FILES.metrics), warn)) {
      const { split, name, step, value, running = value } = metric;
      if (split !== 'valid' && split !== 'test') {
        if (split === 'train' && name === 'loss') open = undefined;
        yield this.#measured(metric);
        continue;
      }
      scores.set(`${keyOf(metric)}/${step}`, { ...metric, value: running });
      if (name !== 'loss') continue;
      if (open?.split !== split || open.step !== step) open = { split, step, batches: 0 };
      open.batches++;
    }
    const cut = open && !this.#isWhole(open) ? open : undefined;
    for (const score of scores.values())
      if (score.split !== cut?.split || score.step !== cut.step) yield this.#measured(score);
  }

  #isWhole({ split, batches }: { split: 'valid' | 'test'; batches: number }): boolean {
    if (!this.#record) return true;
    const { outcome, data, options } = this.#record;
    return (
      typeof outcome[`${split}Loss`] === 'number' || !(batches * Number(options.validBatchSize) < data.samples[split])
    );
  }

  /** Includes a run whose loss exploded and stayed finite, which the engine reports as completed. */
  get #hasDiverged(): boolean {
    if (Object(this.#record?.outcome.error).code === 'DIVERGED') return true;
    return this.#leftScale && this.#recentLoss > RECOVERED_LOSS * Number(this.#untrainedLoss);
  }

  #measured(point: CurvePoint): CurvePoint {
    const { split, name, value } = point;
    const isTrainingLoss = name === 'loss' && split === 'train';
    // A fine-tuned model starts low, so a guess among the classes sets the floor.
    if (isTrainingLoss) this.#untrainedLoss ??= Math.max(value, Math.log(this.#record?.classes.length ?? 2));
    const ceiling = name === 'loss' ? LOSS_CEILING * (this.#untrainedLoss ?? Infinity) : Infinity;
    if (isTrainingLoss) {
      this.#leftScale ||= value > ceiling;
      this.#recentLoss += 0.2 * (Math.min(value, ceiling) - this.#recentLoss);
    }
    const widened = ([low, high]: Range = [value, value]): Range => [Math.min(low, value), Math.max(high, value)];
    const { all, onScale } = this.#ranges.get(keyOf(point)) ?? {};
    this.#ranges.set(keyOf(point), { all: widened(all), onScale: value > ceiling ? onScale : widened(onScale) });
    return point;
  }
}
