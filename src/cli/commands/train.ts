import { join } from 'node:path';
import type { Shared } from '../../engine/api/prepare-run.js';
import { startRun } from '../../engine/api/train.js';
import { ENGINE_SETTINGS, resolveOptions } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-files.js';
import { flagsToStore } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { TRAINING_FLAGS, trainingCommand } from '../training-command.js';

export const command = trainingCommand(
  {
    flags: TRAINING_FLAGS,
    examples: ['mnist-train --epochs 3 --quick', 'mnist-train --full-dataset --epochs 1 --no-augment --json'],
  },
  async (invocation, { fold }) => {
    const { values: given, terminal } = invocation;
    const values = fold(given);
    const options = { out: join('runs', newRunName()), ...pick(values, ENGINE_SETTINGS) };
    const record = { flags: flagsToStore(values), replacer: terminal.wording.replacer };
    const lead = (shared?: Shared) =>
      supervise(values, { options, terminal }, (attached, controls) =>
        startRun({ ...options, ...attached }, { ...controls, command: record }, shared),
      );
    if (!values.distributed) return lead();
    const { runDistributed } = await import('../distributed.js');
    return runDistributed(invocation, { options: resolveOptions(options) }, ({ together }) =>
      lead({ start: together }),
    );
  },
);
