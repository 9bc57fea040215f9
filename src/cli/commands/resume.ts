import { ifPossible, refuseOption } from '../../engine/core/errors.js';
import type { Starters } from '../../engine/distributed/process-group.js';
import { isSweepFolder } from '../../engine/experiments/sweep-folder.js';
import { RECIPE_SETTINGS, SIZE_SETTINGS } from '../../engine/recipe/options.js';
import { RunLock } from '../../engine/runs/run-lock.js';
import { readRun, type StoredRun } from '../../engine/runs/run-record.js';
import { RESUME_SETTINGS, resumeRun } from '../../engine/training/resume.js';
import type { WorkerStarter } from '../../engine/training/session.js';
import { SESSION_SETTINGS, type TrainOptions } from '../../engine/training/session.js';
import { allFlags, type Command, type Invocation, JSON_FLAG } from '../command.js';
import { flagOf, peekAt } from '../flags.js';
import { counted, percent, shortPath } from '../format.js';
import { type DeclaredFlags, declaredFlags, NO_DECLARED_FLAGS } from '../own-plugins.js';
import { PLUGIN_FLAGS, RECIPE_PLUGIN_FLAGS } from '../plugins.js';
import { absoluteFlags, flagsToStore, resumedFlags, storedFlags } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { printable, type Terminal } from '../terminal.js';

export const command: Command = {
  operands: { usage: 'RUN|SWEEP', min: 1, max: 1 },
  flags: {
    "Device, data and output (each flag defaults to the run's own)": {
      ...RESUME_SETTINGS,
      distributed: { ...SESSION_SETTINGS.distributed, otherwise: 'off' },
      json: JSON_FLAG,
    },
    ...PLUGIN_FLAGS,
  },
  examples: ['mnist-train resume runs/first', 'mnist-train resume runs/first --backend wasm --max-seconds 600'],
  run: (invocation) => resume(invocation, NO_DECLARED_FLAGS.fold),

  async forLine(args, terminal) {
    const line = peekAt(args);
    refuseFixedFlags(args);
    const [stored] = line.words.flatMap((path) => ifPossible(() => readRun(path)) ?? []);
    if (stored?.record.outcome.status === 'completed') return command;
    const sources = line.plugin ?? (stored && (storedFlags(stored).plugin as string[] | undefined)) ?? [];
    if (line.json) terminal.reserveStdoutForJson();
    const { flags, fold } = await declaredFlags(sources, command);
    return { ...command, flags: { ...command.flags, ...flags }, run: (invocation) => resume(invocation, fold) };
  },
};

const TRAIN_FURTHER = 'To train further, start a new run from its weights: mnist-train --model';

function refuseFixedFlags(args: string[]): void {
  const fixed = Object.keys({ ...SIZE_SETTINGS, ...RECIPE_SETTINGS }).filter((key) => !(key in allFlags(command)));
  const flag = fixed.map(flagOf).find((flag) => args.some((arg) => arg.split('=')[0] === flag));
  if (flag) refuseChange(flag);
}

function refuseChange(flag: string): never {
  refuseOption(`A resumed run keeps its ${flag}, since its steps depend on it. ${TRAIN_FURTHER} RUN ${flag} ...`);
}

async function resume(invocation: Invocation, fold: DeclaredFlags['fold']): Promise<number> {
  // Only process 0 needs to have the folder, so only it checks whether the folder is a run or a sweep.
  const lead = async (starters?: Starters): Promise<number> =>
    isSweepFolder(invocation.operands[0])
      ? (await import('../experiments/supervise-sweep.js')).resumeSweep(invocation, starters?.apart)
      : resumeOne(invocation, fold, starters?.together);
  return invocation.values.distributed
    ? (await import('../distributed.js')).runDistributed(invocation, {}, lead)
    : lead();
}

async function resumeOne(
  { values, operands: [path], terminal }: Invocation,
  fold: DeclaredFlags['fold'],
  startWorkers?: WorkerStarter,
): Promise<number> {
  const stored = readRun(path);
  if (stored.record.outcome.status === 'completed') return reportCompleted(stored, values.json === true, terminal);
  // A live run is refused before any plugin takes a port or looks at its files.
  new RunLock(stored.dir).release();

  const flags = absoluteFlags(fold(resumedFlags(stored, values)));
  const before = storedFlags(stored);
  for (const [key, { default: usual = false }] of Object.entries(RECIPE_PLUGIN_FLAGS))
    if ((flags[key] ?? usual) !== (before[key] ?? usual)) refuseChange(flagOf(key));
  const changes = pick(values, RESUME_SETTINGS);
  const options = { ...(stored.record.options as TrainOptions), ...changes, out: stored.dir };
  const record = { flags: flagsToStore(flags), replacer: terminal.wording.replacer };
  return supervise({ ...flags, json: values.json, distributed: values.distributed }, { options, terminal }, (context) =>
    resumeRun(stored.dir, changes, { ...context, command: record, startWorkers }),
  );
}

/** Exits with code 0, so that a script can call resume until it succeeds. */
async function reportCompleted({ dir }: StoredRun, json: boolean, terminal: Terminal): Promise<number> {
  const { model: _model, ...report } = await resumeRun(dir, {});
  const { steps, validAccuracy } = report;
  const score = validAccuracy === null ? '' : `, with a validation accuracy of ${percent(validAccuracy)}`;
  terminal.print(
    printable(`The run in ${shortPath(dir)} has already completed its ${counted(steps, 'step')}${score}.`),
  );
  terminal.print(printable(`${TRAIN_FURTHER} ${shortPath(dir)}`));
  if (json) terminal.printJson(report);
  return 0;
}
