import { refuseOption } from '../../engine/core/errors.js';
import type { Plugin, RunInfo, RunOutcome } from '../../engine/events/contract.js';
import { CHECKPOINT_FLAGS, CHECKPOINT_SETTINGS, checkpoints } from '../../plugins/checkpoints.js';
import { EARLY_STOPPING_SETTINGS, earlyStopping, PATIENCE } from '../../plugins/early-stopping.js';
import { MAX_SECONDS_SETTINGS, maxSeconds, timeLimitReason } from '../../plugins/max-seconds.js';
import { PLATEAU_FLAGS, PLATEAU_SETTINGS, reduceOnPlateau } from '../../plugins/reduce-on-plateau.js';
import { TARGET_ACCURACY_SETTINGS, targetAccuracy } from '../../plugins/target-accuracy.js';
import { watchedMetric } from '../../plugins/watched-metric.js';
import { defineFeature, type Suggestion, warnOfUnused } from '../feature.js';
import { commandLine, shortPath } from '../format.js';
import { flagsOf, optionsOf } from '../plugin-flags.js';

export const saving = defineFeature({
  heading: 'Checkpoints',
  settings: { ...flagsOf(CHECKPOINT_SETTINGS), ...CHECKPOINT_FLAGS },
  attach({ checkpoints: atEpochEnd = CHECKPOINT_SETTINGS.atEpochEnd.default, checkpointEvery: steps }) {
    const every = steps ? { steps } : undefined;
    return { plugins: atEpochEnd || every ? [checkpoints({ every, atEpochEnd })] : [], suggest: nextSteps };
  },
});

export const stopping = defineFeature({
  heading: 'Stopping and slowing down',
  settings: {
    patience: PATIENCE,
    ...flagsOf({ ...EARLY_STOPPING_SETTINGS, ...TARGET_ACCURACY_SETTINGS, ...MAX_SECONDS_SETTINGS }),
    ...PLATEAU_FLAGS,
    ...flagsOf(PLATEAU_SETTINGS),
  },
  attach(values, { options, terminal }) {
    const { patience, minDelta, monitor: metric, restoreBest } = values;
    const needValidation = (flag: string): void => {
      if (options.limitValid === 0) refuseOption(`${flag} needs validation samples. Leave out --limit-valid 0.`);
    };
    const plugins: Plugin[] = [];
    const watchesValidation = watchedMetric(metric ?? EARLY_STOPPING_SETTINGS.metric.default).split === 'valid';
    if (values.reduceOnPlateau) {
      if (watchesValidation) needValidation('--reduce-on-plateau');
      plugins.push(reduceOnPlateau({ ...optionsOf(PLATEAU_SETTINGS, values), minDelta, metric }));
    } else
      warnOfUnused(values, ['plateauFactor', 'plateauPatience', 'plateauMinRate'], '--reduce-on-plateau', terminal);
    if (patience !== undefined || restoreBest) {
      if (watchesValidation) needValidation(patience ? '--patience' : '--restore-best');
      plugins.push(earlyStopping({ patience: patience ?? Infinity, minDelta, metric, restoreBest }));
    } else if (!values.reduceOnPlateau && (minDelta !== undefined || metric !== undefined)) {
      refuseOption(
        `${metric === undefined ? '--min-delta' : '--monitor'} does nothing without --patience or --restore-best, or --reduce-on-plateau.`,
      );
    }
    if (values.targetAccuracy !== undefined) {
      needValidation('--target-accuracy');
      plugins.push(targetAccuracy(values.targetAccuracy));
    }
    if (values.maxSeconds !== undefined) plugins.push(maxSeconds(values.maxSeconds));

    const outOfTime = ({ status, stopReason }: RunOutcome) =>
      status === 'stopped' && stopReason === timeLimitReason(values.maxSeconds);
    return { plugins, report: restoredEpoch, suggest: (outcome, run) => (outOfTime(outcome) ? [resuming(run)] : []) };
  },
});

function nextSteps({ status, error, steps }: RunOutcome, run: RunInfo): Suggestion[] {
  if (status === 'interrupted' || status === 'failed')
    return steps > 0 && error?.code !== 'DIVERGED' ? [resuming(run)] : [];
  return [
    { purpose: 'Classify your own image', command: commandLine('predict', folderOf(run), 'image.png', '--show') },
  ];
}

function resuming(run: RunInfo): Suggestion {
  return { purpose: 'Continue this run', command: commandLine('resume', folderOf(run)) };
}

function folderOf({ dir = '.' }: RunInfo): string {
  return shortPath(dir);
}

function restoredEpoch({ summary }: RunOutcome): string[] {
  const restored = summary.find(({ name, split }) => name === 'restored_epoch' && split === 'system');
  return restored ? [`The model has the weights of epoch ${restored.best.value}, which was the best.`] : [];
}
