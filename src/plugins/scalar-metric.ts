import { choice, custom, text } from '../engine/core/settings.js';
import { CadenceClock, cadenceSetting } from '../engine/events/cadence.js';
import type { Cadence, Context, Metric, Plugin, StepEvent } from '../engine/events/contract.js';
import { METRIC_SPLITS, metricName } from '../engine/events/metric-book.js';
import { checkOptions } from './plugin-options.js';

type Reading = Metric['value'] | undefined;

export interface ScalarMetricOptions {
  name: string;
  /** By default every step. */
  every?: Cadence;
  /** Returning undefined keeps the last value. */
  value(step: StepEvent, context: Context): Reading | Promise<Reading>;
  split?: Metric['split'];
  goal?: Metric['goal'];
}

const SETTINGS = {
  name: text("The metric's name", 'some text'),
  every: cadenceSetting('When to call value'),
  value: custom('Measures the metric', 'a function', (value) => typeof value === 'function'),
  split: choice('The split that it is logged under', METRIC_SPLITS),
  goal: choice('Whether less or more is better', ['min', 'max']),
};

/** A metric with a value at every step, which is measured only on its cadence and on each epoch's first step. */
export function scalarMetric(options: ScalarMetricOptions): Plugin {
  checkOptions('scalarMetric', SETTINGS, options, ['name', 'value']);
  const { name, every = { steps: 1 }, value, split, goal } = options;
  let clock = new CadenceClock(every);
  let held: Reading;

  const report = (reading: Reading, context: Context): void => {
    held = reading ?? held;
    if (held !== undefined) context.log(name, held, { split, goal });
  };

  return {
    name: `scalarMetric(${metricName(name)})`,
    onRunStart({ resumedAt }) {
      clock = new CadenceClock(every);
      if (!resumedAt) held = undefined;
    },
    onStep(event, context) {
      const reading = clock.firesOrOpensEpoch(event) ? value(event, context) : undefined;
      return reading instanceof Promise ? reading.then((late) => report(late, context)) : report(reading, context);
    },
    saveState: () => held ?? null,
    loadState(state) {
      held = (state as Reading | null) ?? undefined;
    },
  };
}
