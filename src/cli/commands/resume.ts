import { isAbsolute } from 'node:path';
import { RESUME_SETTINGS, resumeRun } from '../../engine/api/resume.js';
import type { TrainOptions } from '../../engine/api/train.js';
import { ifPossible, MnistTrainError, messageOf } from '../../engine/core/errors.js';
import { checkGiven } from '../../engine/core/settings.js';
import { RunLock } from '../../engine/runs/run-lock.js';
import { readRun, relocate, type StoredFlags, type StoredRun } from '../../engine/runs/run-record.js';
import { type Command, type Invocation, JSON_FLAG } from '../command.js';
import { type DeclaredFlags, declaredFlags, peekAt } from '../declared-flags.js';
import { FEATURE_FLAGS } from '../features/index.js';
import { counted, percent, shortPath } from '../format.js';
import { absoluteFlags, FEATURE_SETTINGS, flagsToStore, mapPaths } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { printable, type Terminal } from '../terminal.js';

export const command: Command = {
  operands: { usage: 'RUN', min: 1, max: 1 },
  flags: {
    "Device, data and output (each flag defaults to the run's own)": { ...RESUME_SETTINGS, json: JSON_FLAG },
    ...FEATURE_FLAGS,
  },
  examples: ['mnist-train resume runs/first', 'mnist-train resume runs/first --backend wasm --max-seconds 600'],
  run: resume,

  async forLine(args, terminal) {
    const line = peekAt(args);
    const [stored] = line.positionals.flatMap((path) => ifPossible(() => readRun(path)) ?? []);
    if (stored?.record.outcome.status === 'completed') return command;
    const sources = line.plugin ?? (stored && (storedFlags(stored).plugin as string[] | undefined)) ?? [];
    if (line.json) terminal.reserveStdoutForJson();
    const { flags, fold } = await declaredFlags(sources, command);
    return { ...command, flags: { ...command.flags, ...flags }, run: (invocation) => resume(invocation, fold) };
  },
};

function resume(
  { values, operands: [path], terminal }: Invocation,
  fold: DeclaredFlags['fold'] = (all) => all,
): Promise<number> {
  const stored = readRun(path);
  if (stored.record.outcome.status === 'completed') return reportCompleted(stored, values.json === true, terminal);
  // A live run is refused before any feature takes a port or looks at its files.
  new RunLock(stored.dir).release();

  const flags = absoluteFlags(fold({ ...storedFlags(stored), ...values }));
  const changes = pick(values, RESUME_SETTINGS);
  const options = { ...(stored.record.options as TrainOptions), ...changes, out: stored.dir };
  const record = { flags: flagsToStore(flags), replacer: terminal.wording.replacer };
  return supervise({ ...flags, json: values.json }, { options, terminal }, (attached, controls) =>
    resumeRun(stored.dir, { ...changes, ...attached }, { ...controls, command: record }),
  );
}

function storedFlags(stored: StoredRun): StoredFlags {
  const find = (path: string) => (isAbsolute(path) ? relocate(stored, path) : path);
  try {
    return mapPaths(checkGiven(FEATURE_SETTINGS, stored.record.flags ?? {}), find, find);
  } catch (cause) {
    const message = `Cannot use the flags in the run.json of ${stored.dir}. ${messageOf(cause)}`;
    throw new MnistTrainError('INVALID_RUN', message, { cause });
  }
}

/** No failure, so that a script can resume until it succeeds. */
async function reportCompleted({ dir }: StoredRun, json: boolean, terminal: Terminal): Promise<number> {
  const { model: _model, ...report } = await resumeRun(dir, {});
  const { steps, validAccuracy } = report;
  const score = validAccuracy === null ? '' : `, with a validation accuracy of ${percent(validAccuracy)}`;
  terminal.print(
    printable(`The run in ${shortPath(dir)} has already completed its ${counted(steps, 'step')}${score}.`),
  );
  if (json) terminal.printJson(report);
  return 0;
}
