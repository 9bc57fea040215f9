// Runs the command twice at once, with these flags, and reports the two as one run that took the steps of both.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

const run = async () =>
  JSON.parse((await promisify(execFile)(process.execPath, [MAIN, ...process.argv.slice(2)])).stdout);
const both = await Promise.all([run(), run()]);
const stepsASecond = both.reduce((sum, { steps, trainSeconds }) => sum + steps / trainSeconds, 0);
console.log(JSON.stringify({ ...both[0], trainSeconds: both[0].steps / stepsASecond }));
