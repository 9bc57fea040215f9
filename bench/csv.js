// Prints the time and the peak resident memory of loading Kaggle-style CSVs of 60,000 and 600,000 rows of MNIST.
// Each is loaded by a process of its own. The larger file takes 1.1 GB of the temporary folder.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { train } from 'mnist-train';

const AREA = 28 * 28;

/** Starts a run on one worker, and ends it as soon as it has its data. */
async function load(options) {
  let samples;
  const onRunStart = (_, context) => {
    samples = { train: context.samples('train'), valid: context.samples('valid') };
  };
  const signal = AbortSignal.abort();
  await train({ ...options, backend: 'wasm', numWorkers: 1, signal, plugins: [{ name: 'samples', onRunStart }] });
  return samples;
}

async function measure(data) {
  const start = performance.now();
  const splits = await load({ data });
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
  const peak = megabytes(process.resourceUsage().maxRSS * 1024);
  const rows = splits.train.labels.length + splits.valid.labels.length;
  console.log(`${rows} rows, ${megabytes(statSync(data).size)}: ${seconds} s, peak memory ${peak}`);
}

async function write(path, copies) {
  const { pixels, labels } = (await load({ fullDataset: true })).train;
  const rows = Array.from(labels, (label, row) => `${label},${pixels.subarray(row * AREA, (row + 1) * AREA)}\n`);
  const body = Buffer.from(rows.join(''));
  writeFileSync(path, `label,${Array.from({ length: AREA }, (_, i) => `pixel${i}`)}\n`);
  for (let copy = 0; copy < Number(copies); copy++) appendFileSync(path, body);
}

function compare() {
  // A child starts with its parent's peak memory, so this process does no work itself.
  const inChild = (...args) =>
    execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...args], { stdio: 'inherit' });
  const folder = mkdtempSync(join(tmpdir(), 'mnist-train-csv-'));
  const path = join(folder, 'train.csv');
  try {
    for (const copies of ['1', '10']) {
      inChild('write', path, copies);
      inChild('measure', path);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const [task = 'compare', ...args] = process.argv.slice(2);
await { compare, write, measure }[task](...args);
