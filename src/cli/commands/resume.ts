import { isSweepFolder } from '../../engine/api/experiment/sweep-folder.js';
import { RESUME_SETTINGS, resumeRun } from '../../engine/api/resume.js';
import type { TrainOptions } from '../../engine/api/train.js';
import { ifPossible } from '../../engine/core/errors.js';
import { RunLock } from '../../engine/runs/run-lock.js';
import { readRun, type StoredRun } from '../../engine/runs/run-record.js';
import { type Command, type Invocation, JSON_FLAG } from '../command.js';
import { type DeclaredFlags, declaredFlags, NO_DECLARED_FLAGS, peekAt } from '../declared-flags.js';
import { FEATURE_FLAGS } from '../features/index.js';
import { counted, percent, shortPath } from '../format.js';
import { absoluteFlags, flagsToStore, storedFlags } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';
import { printable, type Terminal } from '../terminal.js';

export const command: Command = {
  operands: { usage: 'RUN|SWEEP', min: 1, max: 1 },
  flags: {
    "Device, data and output (each flag defaults to the run's own)": { ...RESUME_SETTINGS, json: JSON_FLAG },
    ...FEATURE_FLAGS,
  },
  examples: ['mnist-train resume runs/first', 'mnist-train resume runs/first --backend wasm --max-seconds 600'],
  run: (invocation) => resume(invocation, NO_DECLARED_FLAGS.fold),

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

async function resume(invocation: Invocation, fold: DeclaredFlags['fold']): Promise<number> {
  const {
    values,
    operands: [path],
    terminal,
  } = invocation;
  if (isSweepFolder(path)) return (await import('../experiment/resume-sweep.js')).resumeSweep(invocation);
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
