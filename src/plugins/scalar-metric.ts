import type { Context, Given, Metric, Plugin, StepEvent } from '../index.js';
import { CadenceClock, checkSettings, metricName, setting } from '../index.js';
import { SPLITS } from './support.js';

type Reading = Metric['value'] | undefined;

const SETTINGS = {
  name: setting.text({ help: "The metric's name", required: true }),
  every: setting.cadence({ help: 'When to call value', default: { steps: 1 } }),
  value: setting.custom(
    { help: 'Measures the metric. Returning undefined keeps the last value', allowed: 'a function', required: true },
    (value): value is (step: StepEvent, context: Context) => Reading | Promise<Reading> => typeof value === 'function',
  ),
  split: setting.choice({ help: 'The split to log the metric under', of: SPLITS }),
  goal: setting.choice({ help: 'Whether lower or higher values are better', of: ['min', 'max'] }),
};

/** Logs a metric at every step, but recomputes it only on its cadence and on each epoch's first step. */
export function scalarMetric(options: Given<typeof SETTINGS>): Plugin {
  const { name, every, value, split, goal } = checkSettings('scalarMetric', SETTINGS, options);
  let clock = new CadenceClock(every);
  let lastValue: Reading;

  const report = (reading: Reading, context: Context): void => {
    lastValue = reading ?? lastValue;
    if (lastValue !== undefined) context.log(name, lastValue, { split, goal });
  };

  return {
    name: `scalarMetric(${metricName(name)})`,
    onRunStart({ resumedAt }) {
      clock = new CadenceClock(every);
      if (!resumedAt) lastValue = undefined;
    },
    onStep(event, context) {
      const reading = clock.firesOrOpensEpoch(event) ? value(event, context) : undefined;
      return reading instanceof Promise ? reading.then((late) => report(late, context)) : report(reading, context);
    },
    saveState: () => lastValue ?? null,
    loadState(state) {
      lastValue = (state as Reading | null) ?? undefined;
    },
  };
}
