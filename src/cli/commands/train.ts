import { join } from 'node:path';
import { ENGINE_SETTINGS, resolveOptions } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-files.js';
import type { WorkerStarter } from '../../engine/training/session.js';
import { Session } from '../../engine/training/session.js';
import { flagsToStore } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { TRAINING_FLAGS, trainingCommand } from '../training-command.js';

export const command = trainingCommand(
  {
    flags: TRAINING_FLAGS,
    examples: ['mnist-train --epochs 3 --quick', 'mnist-train --full-dataset --epochs 1 --no-augment --json'],
  },
  async (invocation, { fold }) => {
    const { values: given, terminal, threads } = invocation;
    const values = fold(given);
    const options = { out: join('runs', newRunName()), ...pick(values, ENGINE_SETTINGS) };
    const record = { flags: flagsToStore(values), replacer: terminal.wording.replacer };
    const lead = (startWorkers?: WorkerStarter) =>
      supervise(values, { options, terminal }, async (context) =>
        (await Session.open(options, { ...context, command: record, startWorkers, threads })).train(),
      );
    if (!values.distributed) return lead();
    const { runDistributed } = await import('../distributed.js');
    return runDistributed(invocation, { options: resolveOptions(options) }, ({ together }) => lead(together));
  },
);
