import type { Context, Given, Metric, Plugin, Weights } from '../index.js';
import { checkSettings, defaultGoal, metricName, setting } from '../index.js';

/** Each tensor's bytes are in base64. */
type PackedWeights = Record<string, { shape: number[]; bytes: string }>;
type Standing = { best?: { epoch: number; step: number; value: number; weights?: PackedWeights }; judged: number };

export const PATIENCE = setting.integer({ help: 'Stop after N epochs without improvement', min: 1 });

export const EARLY_STOPPING_SETTINGS = {
  patience: setting.custom(
    { help: `${PATIENCE.help}; Infinity never stops`, allowed: PATIENCE.allowed, default: 3 },
    (epochs): epochs is number => epochs === Infinity || PATIENCE.accepts(epochs),
  ),
  minDelta: setting.real({
    help: 'A change of this much or less is no improvement',
    min: 0,
    default: 0,
    flag: 'minDelta',
  }),
  restoreBest: setting.toggle({ help: "End with the best epoch's weights, not the last", flag: 'restoreBest' }),
  metric: setting.custom(
    {
      help: 'The metric whose mean over an epoch is watched: one of validation, or SPLIT/NAME',
      allowed: "a metric's name, as in loss, accuracy or train/loss",
      default: 'loss',
      flag: 'monitor',
    },
    (name): name is string => typeof name === 'string' && name.trim() !== '',
  ),
  goal: setting.choice({ help: 'Whether less or more is better', of: ['min', 'max'], otherwise: "the metric's own" }),
};

export interface EarlyStoppingOptions extends Given<typeof EARLY_STOPPING_SETTINGS> {}

const CHOOSES_BY_TEST =
  "Early stopping is choosing by the data's test split, so the score that it reports is a little too good. " +
  'Give `validSplit: 0.1` to choose by held-out training samples, and score the test split once.';

/** Stops when a metric has not improved for some epochs, and can go back to the best weights. */
export function earlyStopping(options: EarlyStoppingOptions = {}): Plugin {
  const settings = checkSettings('earlyStopping', EARLY_STOPPING_SETTINGS, options);
  const { patience, minDelta, metric, goal, restoreBest } = settings;
  const { split, name } = watchedMetric(metric);
  let standing: Standing = { judged: 0 };
  let latest: Pick<Metric, 'epoch' | 'running' | 'goal'> | undefined;
  /** The last epoch to end. Another plugin may log the metric from its own `onEpochEnd`, which arrives after ours. */
  let ended = 0;

  const stopIfStale = ({ stop }: Context): void => {
    const { best, judged } = standing;
    if (best && judged - best.epoch >= patience)
      stop(`the ${split} ${name} has not improved since epoch ${best.epoch}`);
  };
  const isDue = (): boolean => latest?.epoch === ended && standing.judged < ended;
  const judge = async (step: number, context: Context): Promise<void> => {
    const value = latest?.running ?? Number.NaN;
    const sign = (goal ?? latest?.goal ?? defaultGoal(name)) === 'min' ? -1 : 1;
    if (!standing.best || sign * (value - standing.best.value) > minDelta) {
      standing.best = { epoch: ended, step, value, weights: restoreBest ? pack(await context.weights()) : undefined };
    }
    standing.judged = ended;
    stopIfStale(context);
  };
  const warnIfUnseen = ({ warn }: Context): void => {
    if (ended > 0 && !standing.best) warn(`Early stopping watches the ${split} metric "${name}", which nothing logs.`);
  };

  return {
    name: 'earlyStopping',
    onRunStart(run, context) {
      if (!run.resumedAt) {
        standing = { judged: 0 };
        latest = undefined;
      }
      ended = 0;
      if (split === 'valid' && run.data.samples.valid === 0) {
        throw new Error('it watches validation, and the run has no validation samples.');
      }
      if (split === 'valid' && run.data.validatesOnTest) context.warn(CHOOSES_BY_TEST);
      stopIfStale(context);
    },
    onMetric(event, context) {
      if (event.name !== name || event.split !== split || event.running === undefined) return;
      latest = { epoch: event.epoch, running: event.running, goal: event.goal };
      if (isDue()) return judge(event.step, context);
    },
    onEpochStart: (_event, context) => warnIfUnseen(context),
    onEpochEnd({ epoch, step }, context) {
      ended = epoch;
      if (isDue()) return judge(step, context);
    },
    async onTrainEnd({ step }, context) {
      warnIfUnseen(context);
      const { best } = standing;
      if (!restoreBest || !best?.weights || best.step === step) return;
      await context.restoreWeights(unpack(best.step, best.weights));
      context.log('restored_epoch', best.epoch, { split: 'system' });
    },
    saveState: () => ({ split, name, standing, latest }),
    loadState(state) {
      const saved = state as { split: string; name: string; standing: Standing; latest: typeof latest };
      // A run may resume with another metric to watch, and then starts a new count.
      if (saved.split === split && saved.name === name) ({ standing, latest } = saved);
    },
  };
}

/** Also takes the spellings of other trainers, such as val_loss. */
export function watchedMetric(metric: string): { split: string; name: string } {
  const [, split, name = metric] = /^(train|valid|val|validation|system)[/_](.+)$/i.exec(metric.trim()) ?? [];
  return { split: split && !/^val/i.test(split) ? split.toLowerCase() : 'valid', name: metricName(name) };
}

function pack({ tensors }: Weights): PackedWeights {
  const base64 = (values: Float32Array) =>
    Buffer.from(values.buffer, values.byteOffset, values.byteLength).toString('base64');
  return Object.fromEntries(
    Object.entries(tensors).map(([name, { shape, values }]) => [name, { shape, bytes: base64(values) }]),
  );
}

function unpack(step: number, packed: PackedWeights): Weights {
  const floats = (bytes: string) => new Float32Array(new Uint8Array(Buffer.from(bytes, 'base64')).buffer);
  const entries = Object.entries(packed).map(([name, { shape, bytes }]) => [name, { shape, values: floats(bytes) }]);
  return { step, tensors: Object.fromEntries(entries) };
}
