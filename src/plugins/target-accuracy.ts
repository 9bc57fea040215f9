import { checkSettings, type Plugin, setting } from '../index.js';
import { pluginDefinition, requireValidation } from './definition.js';

const SETTINGS = {
  target: setting.real({
    help: 'Stop once validation accuracy reaches this fraction, such as 0.99',
    above: 0,
    max: 1,
    allowed: 'a number above 0 and at most 1 (0.99 for 99%)',
    required: true,
    flag: 'targetAccuracy',
  }),
};

/** Stops after the first epoch whose validation accuracy is at least `target`, from 0 to 1. */
export function targetAccuracy(target: number): Plugin {
  checkSettings('targetAccuracy', SETTINGS, { target });
  const reason = `reached the target accuracy of ${target}`;
  let latest = 0;
  return {
    name: 'targetAccuracy',
    choosesByValidation: true,
    onRunStart({ data, resumedAt }, { stop }) {
      if (data.samples.valid === 0) throw new Error('it needs validation samples, and the run has none.');
      if (!resumedAt) latest = 0;
      if (latest >= target) stop(reason);
    },
    onEpochEnd({ valid, provisional }, { stop }) {
      latest = provisional ? 0 : (valid?.accuracy ?? 0);
      if (latest >= target) stop(reason);
    },
    saveState: () => ({ latest }),
    loadState(state) {
      ({ latest } = state as { latest: number });
    },
  };
}

export const targetAccuracyDefinition = pluginDefinition({
  settings: SETTINGS,
  enabledBy: ['target'],
  create({ target }, command) {
    requireValidation('--target-accuracy', command);
    return targetAccuracy(target);
  },
});
