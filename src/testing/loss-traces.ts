import { AssertionError } from 'node:assert';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { train } from '../engine/api.js';
import { hasNativeLibrary } from '../engine/backends/cpu/native.js';
import { MnistTrainError, messageOf, refuseOption } from '../engine/core/errors.js';
import { checkSettings, type Given, setting } from '../engine/core/settings.js';
import { writeAtomically } from '../engine/files/atomic-write.js';
import { readJsonFile } from '../engine/files/text.js';
import type { TrainOptions } from '../engine/training/session.js';
import { lossTrace } from '../plugins/loss-trace.js';

const COMPARE_SETTINGS = {
  tolerance: setting.real({ help: 'The largest difference allowed', min: 0, default: 0 }),
  update: setting.toggle({ help: 'Store the trace instead of comparing it' }),
};

/** Trains, and returns each step's loss. The default, `native` or else `wasm`, is bit-identical on every machine. */
export async function captureLossTrace(options: TrainOptions = {}): Promise<number[]> {
  const backend = options.backend ?? ((await hasNativeLibrary()) ? 'native' : 'wasm');
  const { numWorkers = options.gpus ? undefined : 1, plugins = [] } = options;
  const trace = lossTrace();
  await train({ ...options, backend, numWorkers, plugins: [trace, ...plugins] });
  return trace.take();
}

/** Throws an AssertionError that names the first step at which `trace` differs from the JSON array in `file`. */
export function compareLossTrace(
  trace: readonly number[],
  file: string | URL,
  options: Given<typeof COMPARE_SETTINGS> = {},
): void {
  const { tolerance, update } = checkSettings('compareLossTrace', COMPARE_SETTINGS, options);
  if (!isTrace(trace)) {
    const message = 'compareLossTrace takes a trace of at least one finite loss, as from `await captureLossTrace()`.';
    refuseOption(message);
  }
  const path = file instanceof URL ? fileURLToPath(file) : file;
  const stored = update && !existsSync(path) ? [] : readTrace(path);
  const difference = firstDifference(trace, stored, tolerance);
  if (difference === undefined) return;
  if (!update) {
    const message = `The loss trace differs from ${path} at ${difference}. If that is intended, pass { update: true }.`;
    throw new AssertionError({ message, actual: trace, expected: stored });
  }
  writeAtomically(path, `${JSON.stringify(trace, null, 2)}\n`);
}

function firstDifference(trace: readonly number[], stored: readonly number[], tolerance: number): string | undefined {
  const shared = Math.min(trace.length, stored.length);
  const index = trace.slice(0, shared).findIndex((loss, i) => Math.abs(loss - stored[i]) > tolerance);
  if (index >= 0) {
    const gap = `${Math.abs(trace[index] - stored[index]).toPrecision(2)} apart; the tolerance is ${tolerance}`;
    return `step ${index + 1}: the loss is ${trace[index]}, not ${stored[index]} (${gap})`;
  }
  if (trace.length === stored.length) return undefined;
  return `step ${shared + 1}: it has ${trace.length} steps, not ${stored.length}`;
}

function readTrace(path: string): number[] {
  try {
    if (!existsSync(path)) throw new Error('There is no such file. Pass { update: true } once to create it.');
    const stored = readJsonFile(path);
    if (!isTrace(stored)) throw new Error('It must hold a JSON array of losses. Remove it, or name another file.');
    return stored;
  } catch (cause) {
    throw new MnistTrainError('INVALID_DATA', `Cannot use ${path} as a stored trace. ${messageOf(cause)}`, { cause });
  }
}

function isTrace(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 && value.every(Number.isFinite);
}
