#!/usr/bin/env node
import module from 'node:module';
import { availableParallelism } from 'node:os';
import zlib from 'node:zlib';
import { closeSignalledDebugger, ignoreDebugSignal } from '../engine/core/debug-signal.js';
import { SUPPORTED_NODE } from '../engine/core/node-version.js';

ignoreDebugSignal();
closeSignalledDebugger();

/** Even a quick run has two workers. More would compete with this thread while it loads. */
const EARLY_THREADS = 2;

// Without it, the rest of the command would fail to load, with a SyntaxError.
if (!('crc32' in zlib)) {
  console.error(`error: mnist-train cannot run on Node ${process.versions.node}. Install ${SUPPORTED_NODE}.`);
  process.exit(2);
}

// Static imports would load before the lines above run.
const { cachePath } = await import('../engine/files/user-cache.js');
const { SpareThreads } = await import('../engine/parallel/threads.js');

// Node 20 lacks it. It returns a status, and does not throw, if the folder cannot be written.
Reflect.get(module, 'enableCompileCache')?.(cachePath('compiled'));

// Workers take as long to start as the command takes to load, so a training command starts them first.
const args = process.argv.slice(2);
const trains = (args[0] ?? 'train') === 'train' || args[0].startsWith('--');
const onlyAsks = args.some((arg) => /^--(help|version|get-yargs-completions)$/.test(arg));
const threads = trains && !onlyAsks ? new SpareThreads(Math.min(EARLY_THREADS, availableParallelism())) : undefined;

const { runCommandLine } = await import('./command-line.js');
process.exitCode = await runCommandLine(args, threads);

// A timer or socket that a plugin left open must not keep the command alive.
process.exit();
