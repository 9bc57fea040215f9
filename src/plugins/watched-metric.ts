// Shared by early stopping and reduce-on-plateau: both compare epochs by the mean of one monitored metric.
import { type Context, defaultGoal, type Metric, metricName, type RunInfo, setting } from '../index.js';

export const WATCHING_SETTINGS = {
  minDelta: setting.real({
    help: 'A change of this much or less does not count as an improvement',
    min: 0,
    default: 0,
  }),
  metric: setting.custom(
    {
      help: 'The metric to monitor, averaged over each epoch: a validation metric, or SPLIT/NAME',
      allowed: "a metric's name, as in loss, accuracy or train/loss",
      default: 'loss',
      flag: 'monitor',
    },
    (name): name is string => typeof name === 'string' && name.trim() !== '',
  ),
  goal: setting.choice({
    help: 'Whether lower or higher values are better',
    of: ['min', 'max'],
    otherwise: "the metric's own",
  }),
};

export type Latest = Pick<Metric, 'epoch' | 'running' | 'goal'>;

/** Also accepts other frameworks' spellings, such as val_loss. */
function watchedMetric(metric: string): { split: string; name: string } {
  const [, split, name = metric] = /^(train|valid|val|validation|system)[/_](.+)$/i.exec(metric.trim()) ?? [];
  return { split: split && !/^val/i.test(split) ? split.toLowerCase() : 'valid', name: metricName(name) };
}

export class MetricWatch {
  readonly split: string;
  readonly name: string;
  /** To be saved with the plugin's state. */
  latest?: Latest;
  /** The last epoch that ended. Another plugin may log the metric from its `onEpochEnd`, so it can arrive after ours. */
  ended = 0;

  constructor(private readonly settings: { metric: string; minDelta: number; goal?: 'min' | 'max' }) {
    ({ split: this.split, name: this.name } = watchedMetric(settings.metric));
  }

  start({ resumedAt, data }: RunInfo): void {
    if (!resumedAt) this.latest = undefined;
    this.ended = 0;
    if (this.split === 'valid' && data.samples.valid === 0) {
      throw new Error('it monitors a validation metric, but the run has no validation samples.');
    }
  }

  /** Records the metric and returns true if it is the monitored one. */
  observe({ name, split, epoch, running, goal }: Metric): boolean {
    if (name !== this.name || split !== this.split || running === undefined) return false;
    this.latest = { epoch, running, goal };
    return true;
  }

  /** The mean for the epoch that just ended. Undefined if it has not arrived yet, or that epoch is already `judged`. */
  due(judged: number): number | undefined {
    return this.latest?.epoch === this.ended && judged < this.ended ? this.latest.running : undefined;
  }

  /** The running mean of an epoch after the last `judged` one, if there is such an epoch. */
  unfinished(judged: number): number | undefined {
    return this.latest && this.latest.epoch > judged ? this.latest.running : undefined;
  }

  improves(value: number, best: number | undefined): boolean {
    const sign = (this.settings.goal ?? this.latest?.goal ?? defaultGoal(this.name)) === 'min' ? -1 : 1;
    return best === undefined || sign * (value - best) > this.settings.minDelta;
  }

  warnIfUnseen(watcher: string, { warn }: Context): void {
    if (this.ended > 0 && !this.latest)
      warn(`${watcher} monitors the ${this.split} metric "${this.name}", which nothing logs.`);
  }
}
