// Times a sweep beside separate commands and over MPI, and a loaded model beside predict().
// Contenders take turns, five times.
// MNIST_TRAIN_OTHER_BUILD names another built checkout, whose predict() is then the peer.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execute, inTwoProcesses, MAIN, NEEDS, peakOf } from './contenders.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const ROUNDS = 5;
const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);
const sweep = (trials) => [MAIN, 'sweep', '--quick', '--vary', `seed=${seeds(trials)}`];

function succeeding(args, launch = (command) => command) {
  const result = execute(launch([process.execPath, ...args]));
  if (!result.ok) throw new Error(result.stderr);
  return result;
}

function compare(title, ours, peer) {
  const rounds = seeds(ROUNDS).map(() => [ours(), peer()]);
  const [own, other] = [0, 1].map((side) => rounds.map((round) => round[side]).sort((a, b) => a - b)[ROUNDS >> 1]);
  console.log(`${title}: ${own.toFixed(2)} s against ${other.toFixed(2)} s, ${(other / own).toFixed(2)} times as fast`);
}

compare(
  'A sweep of 12 quick trials, against 12 commands',
  () => succeeding(sweep(12)).seconds,
  () => seeds(12).reduce((sum, seed) => sum + succeeding([MAIN, '--quick', '--seed', `${seed}`]).seconds, 0),
);
if (execute(NEEDS.mpi.check).ok) {
  const full = [MAIN, 'sweep', '--full-dataset', '--epochs', '1', '--vary', `seed=${seeds(8)}`];
  compare(
    'A sweep of 8 one-epoch trials in two MPI processes, against one process',
    () => succeeding(full, inTwoProcesses).seconds,
    () => succeeding(full).seconds,
  );
} else console.log(`Not run (${NEEDS.mpi.hint}): the sweep over MPI`);
for (const trials of [10, 100]) console.log(`Peak of a sweep of ${trials} trials: ${peakOf(sweep(trials))} MB`);

const run = mkdtempSync(join(tmpdir(), 'mnist-train-bench-'));
try {
  succeeding([MAIN, '--quick', '--out', run]);
  for (const kind of ['drawings', 'photos']) {
    const serving = (call, checkout) => [here('requests.js'), call, resolve(checkout, 'dist/index.js'), run, kind];
    const [ours, peer] = [
      serving('loadModel', here('..')),
      serving('predict', process.env.MNIST_TRAIN_OTHER_BUILD ?? here('..')),
    ];
    compare(
      `50 ${kind} at once to a loaded model, against predict()`,
      ...[ours, peer].map((args) => () => Number(succeeding(args).stdout)),
    );
    console.log(`Peak of those: ${peakOf(ours)} MB against ${peakOf(peer)} MB`);
  }
} finally {
  rmSync(run, { recursive: true });
}
