import { join } from 'node:path';
import { startRun } from '../../engine/api/train.js';
import { ENGINE_SETTINGS } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-name.js';
import { flagsToStore } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { TRAINING_FLAGS, trainingCommand } from '../training-command.js';

export const command = trainingCommand(
  {
    flags: TRAINING_FLAGS,
    examples: ['mnist-train --epochs 3 --quick', 'mnist-train --full-dataset --epochs 1 --no-augment --json'],
  },
  ({ values: given, terminal }, { fold }) => {
    const values = fold(given);
    const options = { out: join('runs', newRunName()), ...pick(values, ENGINE_SETTINGS) };
    const record = { flags: flagsToStore(values), replacer: terminal.wording.replacer };
    return supervise(values, { options, terminal }, (attached, controls) =>
      startRun({ ...options, ...attached }, { ...controls, command: record }),
    );
  },
);
