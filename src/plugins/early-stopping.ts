import type { Context, Given, Plugin, Weights } from '../index.js';
import { checkSettings, setting } from '../index.js';
import { pluginDefinition, requireValidation } from './definition.js';
import { type Latest, MetricWatch, WATCHING_SETTINGS } from './watched-metric.js';

/** Each tensor's bytes are in base64. */
type PackedWeights = Record<string, { shape: number[]; bytes: string }>;
type Tracking = { best?: { epoch: number; step: number; value: number; weights?: PackedWeights }; judged: number };

const PATIENCE = setting.integer({ help: 'Stop after N epochs without improvement', min: 1 });

const SETTINGS = {
  patience: setting.custom(
    { help: `${PATIENCE.help}; Infinity never stops`, allowed: PATIENCE.allowed, default: 3 },
    (epochs): epochs is number => epochs === Infinity || PATIENCE.accepts(epochs),
  ),
  restoreBest: setting.toggle({ help: "End with the best epoch's weights, not the last" }),
  ...WATCHING_SETTINGS,
};

export interface EarlyStoppingOptions extends Given<typeof SETTINGS> {}

/** Stops training when a metric has not improved for `patience` epochs, and can restore the best weights. */
export function earlyStopping(options: EarlyStoppingOptions = {}): Plugin {
  const settings = checkSettings('earlyStopping', SETTINGS, options);
  const { patience, restoreBest } = settings;
  const watch = new MetricWatch(settings);
  const { split, name } = watch;
  let standing: Tracking = { judged: 0 };

  const stopIfStale = ({ stop }: Context): void => {
    const { best, judged } = standing;
    if (best && judged - best.epoch >= patience)
      stop(`the ${split} ${name} has not improved since epoch ${best.epoch}`);
  };
  const checkEpoch = async (step: number, context: Context): Promise<void> => {
    const value = watch.due(standing.judged);
    if (value === undefined) return;
    if (watch.improves(value, standing.best?.value)) {
      const weights = restoreBest ? pack(await context.weights()) : undefined;
      standing.best = { epoch: watch.ended, step, value, weights };
    }
    standing.judged = watch.ended;
    stopIfStale(context);
  };

  return {
    name: 'earlyStopping',
    choosesByValidation: split === 'valid',
    onRunStart(run, context) {
      if (!run.resumedAt) standing = { judged: 0 };
      watch.start(run);
      stopIfStale(context);
    },
    onMetric: (metric, context) => (watch.observe(metric) ? checkEpoch(metric.step, context) : undefined),
    onEpochStart: (_event, context) => watch.warnIfUnseen('Early stopping', context),
    onEpochEnd({ epoch, step, provisional }, context) {
      watch.ended = epoch;
      if (provisional) standing = { judged: epoch };
      return checkEpoch(step, context);
    },
    async onTrainEnd({ step }, context) {
      watch.warnIfUnseen('Early stopping', context);
      const { best } = standing;
      if (!restoreBest || !best?.weights || best.step === step) return;
      // A run that stops mid-epoch is validated too, although `onEpochEnd` is not called for that epoch.
      const last = watch.unfinished(standing.judged);
      if (last !== undefined && watch.improves(last, best.value)) return;
      await context.restoreWeights(unpack(best.step, best.weights));
      context.log('restored_epoch', best.epoch, { split: 'system' });
    },
    saveState: () => ({ split, name, standing, latest: watch.latest }),
    loadState(state) {
      const saved = state as { split: string; name: string; standing: Tracking; latest?: Latest };
      // If the run resumes with a different monitored metric, the patience count starts over.
      if (saved.split === split && saved.name === name) ({ standing, latest: watch.latest } = saved);
    },
  };
}

export const earlyStoppingDefinition = pluginDefinition({
  settings: {
    patience: PATIENCE,
    restoreBest: SETTINGS.restoreBest,
    minDelta: SETTINGS.minDelta,
    metric: SETTINGS.metric,
  },
  enabledBy: ['patience', 'restoreBest'],
  create(options, command) {
    const plugin = earlyStopping({ patience: Infinity, ...options });
    if (plugin.choosesByValidation) requireValidation(options.patience ? '--patience' : '--restore-best', command);
    return plugin;
  },
});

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
