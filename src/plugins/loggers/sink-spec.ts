import {
  type Context,
  checkSettings,
  didYouMean,
  type JsonValue,
  type Metric,
  MnistTrainError,
  messageOf,
  metricName,
  type Plugin,
  type PluginState,
  type RunOutcome,
  readJsonFile,
  setting,
} from '../../index.js';
import { SPLITS } from '../support.js';

/** Selects the metrics that a logger receives. The field names are those of a `--metrics-spec` file. */
export interface SinkSpec {
  /** A label that the logger attaches to what it writes. */
  family?: string;
  entries: {
    name: string;
    /** By default `train`. */
    split?: Metric['split'];
    /** By default both kinds match. */
    value_kind?: 'numeric' | 'text';
    /** By default 1. */
    every_steps?: number;
  }[];
}

export const SPEC_SETTING = setting.custom(
  { help: 'Chooses the metrics', allowed: 'a sink spec, as in { entries: [{ name: "loss" }] }' },
  (spec): spec is SinkSpec => typeof spec === 'object' && spec !== null,
);

/** The flag that all loggers share. */
export const METRICS_SPEC = setting.path({
  help: 'A JSON file that chooses the metrics for the CSV, TensorBoard, JSON Lines, OpenTelemetry and MLflow loggers',
  of: 'a JSON file',
});

export function readSinkSpec(path: string | undefined, flag = '--metrics-spec'): SinkSpec | undefined {
  if (path === undefined) return undefined;
  const subject = `Cannot use ${flag} ${path}`;
  let spec: unknown;
  try {
    spec = readJsonFile(path);
  } catch (cause) {
    throw new MnistTrainError('INVALID_OPTION', `${subject}. ${messageOf(cause)}`, { cause });
  }
  checkSinkSpec(spec, subject);
  return spec;
}

const SPEC_FIELDS = {
  family: setting.text({ help: 'A label' }),
  entries: setting.custom(
    { help: 'The metrics', allowed: 'a list of at least one entry', required: true },
    (list): list is unknown[] => Array.isArray(list) && list.length > 0,
  ),
};

const ENTRY_FIELDS = {
  name: setting.custom(
    { help: 'The metric', allowed: 'the name of a metric', required: true },
    (name): name is string => typeof name === 'string' && name.trim() !== '',
  ),
  split: setting.choice({ help: 'Its split', of: SPLITS }),
  value_kind: setting.choice({ help: 'Its kind', of: ['numeric', 'text'] }),
  every_steps: setting.integer({ help: 'Its cadence', min: 1 }),
};

/** `subject` is the prefix of the error message. */
function checkSinkSpec(spec: unknown, subject: string): asserts spec is SinkSpec {
  const { entries } = checkSettings(subject, SPEC_FIELDS, spec);
  for (const [index, entry] of entries.entries()) checkSettings(`${subject}, entry ${index + 1}`, ENTRY_FIELDS, entry);
}

interface Gate {
  name: string;
  split: Metric['split'];
  kind?: 'numeric' | 'text';
  everySteps: number;
  /** The last step at which the metric was let through. */
  passed: number;
  /** Whether the metric has ever been logged. */
  seen: boolean;
}

/** Applies a sink spec. Without one, every metric passes. */
export class MetricFilter {
  readonly family?: string;
  readonly #gates?: Gate[];

  constructor(spec: SinkSpec | undefined, logger: string) {
    if (spec === undefined) return;
    checkSinkSpec(spec, `${logger}: spec`);
    this.family = spec.family;
    this.#gates = spec.entries.map(({ name, split = 'train', value_kind: kind, every_steps: everySteps = 1 }) => {
      return { name: metricName(name), split, kind, everySteps, passed: 0, seen: false };
    });
  }

  /** A metric that is not logged at every step passes at its first step on or after each multiple of `every_steps`. */
  admits({ name, split, value, step }: Metric): boolean {
    if (!this.#gates) return true;
    const kind = typeof value === 'number' ? 'numeric' : 'text';
    let admitted = false;
    for (const gate of this.#gates) {
      if (gate.name !== name || gate.split !== split || (gate.kind ?? kind) !== kind) continue;
      gate.seen = true;
      if (step !== gate.passed && step - (step % gate.everySteps) <= gate.passed) continue;
      gate.passed = step;
      admitted = true;
    }
    return admitted;
  }

  save(): JsonValue {
    return this.#gates?.map(({ passed, seen }) => ({ passed, seen })) ?? [];
  }

  /** Without a saved state, resets the filter. */
  restore(saved: JsonValue = []): void {
    for (const [index, gate] of (this.#gates ?? []).entries()) {
      Object.assign(gate, (saved as JsonValue[])[index] ?? { passed: 0, seen: false });
    }
  }

  /** An entry that matched nothing in a whole run is probably misspelt. */
  warnOfUnmatched({ status, summary }: RunOutcome, context: Context): void {
    if (status !== 'completed') return;
    for (const { name, split, kind } of this.#gates?.filter(({ seen }) => !seen) ?? []) {
      const others = summary.filter((it) => it.split === split && it.name !== name).map((it) => it.name);
      const wanted = [kind, `metric ${split}/${name}`].filter(Boolean).join(' ');
      context.warn(`The sink spec asks for the ${wanted}, which was never logged.${didYouMean(name, others)}`);
    }
  }
}

interface SinkState {
  filter?: JsonValue;
  logger?: PluginState;
}

/** Wraps a logger so that it receives only the metrics that `filter` admits. */
export function filtered(filter: MetricFilter, logger: Plugin): Plugin {
  let savedFilter: JsonValue | undefined;
  return {
    ...logger,
    onRunStart(run, context) {
      filter.restore(savedFilter);
      savedFilter = undefined;
      return logger.onRunStart?.(run, context);
    },
    onMetric: (metric, context) => (filter.admits(metric) ? logger.onMetric?.(metric, context) : undefined),
    saveState: () => ({ filter: filter.save(), logger: logger.saveState?.() }),
    loadState(state) {
      const saved = state as SinkState;
      savedFilter = saved.filter;
      if (saved.logger !== undefined) logger.loadState?.(saved.logger);
    },
    onRunEnd(outcome, context) {
      filter.warnOfUnmatched(outcome, context);
      return logger.onRunEnd?.(outcome, context);
    },
  };
}
