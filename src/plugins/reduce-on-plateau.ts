import { type Context, checkSettings, type Given, type Plugin, setting } from '../index.js';
import { pluginDefinition, requireValidation } from './definition.js';
import { type Latest, MetricWatch, WATCHING_SETTINGS } from './watched-metric.js';

const SETTINGS = {
  factor: setting.real({
    help: 'Multiply the learning rate by this at each plateau',
    above: 0,
    below: 1,
    default: 0.5,
    flag: 'plateauFactor',
  }),
  patience: setting.integer({
    help: 'Epochs without improvement before the learning rate is reduced',
    min: 1,
    default: 2,
    flag: 'plateauPatience',
  }),
  minRate: setting.real({
    help: 'Never reduce the learning rate below this',
    min: 0,
    default: 0,
    flag: 'plateauMinRate',
  }),
  ...WATCHING_SETTINGS,
};

/** `since` is the epoch of the last improvement or reduction. */
type Tracking = { best?: number; since: number; judged: number; scale: number };
const START: Tracking = { since: 0, judged: 0, scale: 1 };

/** Scales down the scheduled learning rate whenever a metric has not improved for `patience` epochs. */
export function reduceOnPlateau(options: Given<typeof SETTINGS> = {}): Plugin {
  const { factor, patience, minRate, ...watching } = checkSettings('reduceOnPlateau', SETTINGS, options);
  const watch = new MetricWatch(watching);
  const { split, name } = watch;
  let standing = START;

  const applyScale = ({ setLearningRate }: Context): void => {
    const { scale } = standing;
    setLearningRate((_step, scheduled) => Math.min(scheduled, Math.max(minRate, scale * scheduled)));
  };
  const checkEpoch = (context: Context): void => {
    const value = watch.due(standing.judged);
    if (value === undefined) return;
    const epoch = watch.ended;
    standing = { ...standing, judged: epoch };
    if (watch.improves(value, standing.best)) standing = { ...standing, best: value, since: epoch };
    if (epoch - standing.since < patience) return;
    standing = { ...standing, since: epoch, scale: standing.scale * factor };
    context.log('plateau scale', standing.scale, { split: 'system', goal: 'min' });
    applyScale(context);
  };

  return {
    name: 'reduceOnPlateau',
    choosesByValidation: split === 'valid',
    onRunStart(run, context) {
      if (!run.resumedAt) standing = START;
      watch.start(run);
      if (standing.scale < 1) applyScale(context);
    },
    onMetric(metric, context) {
      if (watch.observe(metric)) checkEpoch(context);
    },
    onEpochStart: (_event, context) => watch.warnIfUnseen('Learning rate reduction', context),
    onEpochEnd({ epoch, provisional }, context) {
      watch.ended = epoch;
      if (provisional) standing = { judged: epoch, since: epoch, scale: standing.scale };
      checkEpoch(context);
    },
    saveState: () => ({ split, name, standing, latest: watch.latest }),
    loadState(state) {
      const saved = state as { split: string; name: string; standing: Tracking; latest?: Latest };
      // If the run resumes with a different monitored metric, the scale is kept and the best value is reset.
      if (saved.split === split && saved.name === name) ({ standing, latest: watch.latest } = saved);
      else standing = { ...saved.standing, best: undefined };
    },
  };
}

const { goal: _goal, ...FLAGGED } = SETTINGS;

export const reduceOnPlateauDefinition = pluginDefinition({
  settings: {
    reduceOnPlateau: setting.toggle({ help: 'Lower the learning rate whenever --monitor stops improving' }),
    ...FLAGGED,
  },
  enabledBy: ['reduceOnPlateau'],
  create({ reduceOnPlateau: _on, ...options }, command) {
    const plugin = reduceOnPlateau(options);
    if (plugin.choosesByValidation) requireValidation('--reduce-on-plateau', command);
    return plugin;
  },
});
