// Starts two tensorflow workers in a new process, again and again, and counts the processes that fail.
//   npm run build && node scripts/stress-tensorflow.js [starts]
import { spawnSync } from 'node:child_process';

const starts = Number(process.argv[2] ?? 200);
const options = { backend: 'tensorflow', numWorkers: 2, epochs: 1, batchSize: 8, limitTrain: 16, limitValid: 8 };
const program = `await (await import('mnist-train')).train(${JSON.stringify(options)})`;

let failures = 0;
for (let start = 1; start <= starts; start++) {
  const { status, signal, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', program], {
    cwd: new URL('..', import.meta.url),
    timeout: 120_000,
  });
  if (status === 0) continue;
  failures++;
  console.error(`Start ${start} ended with ${signal ?? `exit code ${status}`}\n${stderr}`);
}
console.log(`${failures} of ${starts} starts failed`);
process.exitCode = failures === 0 ? 0 : 1;
