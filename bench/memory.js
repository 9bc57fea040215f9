// Prints the peak resident memory of the whole command on native with two workers, by epochs of all MNIST.
import { fileURLToPath } from 'node:url';
import { execute } from './contenders.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_PEAK = `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`;

for (const epochs of ['1', '10', '30']) {
  const flags = ['--backend', 'native', '--num-workers', '2', '--full-dataset', '--epochs', epochs];
  const { ok, stderr } = execute([process.execPath, '--import', `data:text/javascript,${REPORT_PEAK}`, MAIN, ...flags]);
  if (!ok) throw new Error(stderr);
  const kibibytes = Number(stderr.match(/peak (\d+)\s*$/)[1]);
  console.log(`--epochs ${epochs}: ${Math.round((kibibytes * 1024) / 1e6)} MB`);
}
