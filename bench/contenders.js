// Everything that the benchmark runs. Each contender is a process that prints its result as a last line of JSON.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const words = (text) => text.split(' ');

const PYTHON = process.env.MNIST_TRAIN_PYTHON ?? 'python3';
export const MAIN = here('../dist/cli/main.js');
export const OTHER = resolve(process.env.MNIST_TRAIN_OTHER_BUILD ?? 'no-other-build', 'dist/cli/main.js');
const KERAS = '../examples/models/keras-convnet.ts';
const DEEP = '--model deep --epochs 1 --no-augment --limit-train 5120';
const EPOCH = '--full-dataset --epochs 1';
const PLAIN_EPOCH = `${EPOCH} --no-augment`;
// The default length. PyTorch's warm-up is left out of its time, but Node's compiler works during our first epoch.
const PLAIN_RUN = '--full-dataset --epochs 3 --no-augment';

const ours = (flags) => [process.execPath, MAIN, '--json', ...words(flags)];
// Two processes on this machine, over shared memory.
const MPIEXEC = resolve(process.env.MNIST_TRAIN_MPICH ?? 'no-mpich', 'bin/mpiexec');
export const inTwoProcesses = (command) => [
  ...['env', `PATH=${dirname(MPIEXEC)}${delimiter}${process.env.PATH}`],
  ...words('UCX_TLS=self,sm FI_PROVIDER=tcp FI_TCP_IFACE=lo mpiexec -launcher fork -iface lo -n 2'),
  ...[...command, '--distributed'],
];
const torch = (flags) => [PYTHON, here('peers/torch_train.py'), ...words(flags)];
const trains = (backend) => ours(`--backend ${backend} --epochs 1 --limit-train 1 --limit-valid 0`);

/** One model on the CPU, with all its cores: as lenetNative, lenetWasm, lenetOther and lenetTorch. */
function onCpu(model, flags, torchFlags) {
  const on = (backend) => ours(`--backend ${backend} ${flags}`).map((word) => (word === KERAS ? here(KERAS) : word));
  return {
    [`${model}Native`]: { title: `${model}: native`, command: on('native') },
    [`${model}Wasm`]: { title: `${model}: wasm`, command: on('wasm') },
    [`${model}Other`]: {
      title: `${model}: the other build's wasm`,
      needs: 'other',
      command: on('wasm').with(1, OTHER),
    },
    [`${model}Torch`]: {
      title: `${model}: PyTorch, CPU`,
      needs: 'torch',
      command: torch(`--device cpu ${torchFlags}`),
    },
  };
}

/** What a contender may need, the command that succeeds where it is there, and how to get it. */
export const NEEDS = {
  torch: { check: [PYTHON, '-c', 'import torch'], hint: 'set MNIST_TRAIN_PYTHON to a Python that has PyTorch' },
  torchGpu: {
    check: [PYTHON, '-c', 'import torch; assert torch.cuda.is_available()'],
    hint: 'it needs an NVIDIA GPU, and MNIST_TRAIN_PYTHON set to a Python that has PyTorch for CUDA',
  },
  gpu: { check: trains('cuda'), hint: 'it needs an NVIDIA GPU' },
  other: { check: [process.execPath, OTHER, '--version'], hint: 'set MNIST_TRAIN_OTHER_BUILD to a built checkout' },
  mpi: { check: [MPIEXEC, '--version'], hint: 'source .ci/tools.sh' },
  binding: { check: trains('tensorflow'), hint: 'run mnist-train setup-tensorflow' },
};

export const CONTENDERS = {
  cuda: { title: 'cuda', needs: 'gpu', command: ours(`--backend cuda ${PLAIN_EPOCH}`) },
  cudaAugmented: { title: 'cuda, augmented', needs: 'gpu', command: ours(`--backend cuda ${EPOCH}`) },
  cudaBare: { title: 'cuda, no plugins', needs: 'gpu', command: [process.execPath, here('no-plugins.js')] },
  torchEager: { title: 'PyTorch eager, GPU', needs: 'torchGpu', command: torch('--device cuda') },
  torchBest: { title: 'PyTorch at its best, GPU', needs: 'torchGpu', command: torch('--device cuda --best') },
  deep: { title: 'deep: cuda', needs: 'gpu', command: ours(`--backend cuda --model deep ${PLAIN_EPOCH}`) },
  deepBf16: {
    title: 'deep: cuda, bf16',
    needs: 'gpu',
    command: ours(`--backend cuda --model deep --precision bf16 ${PLAIN_EPOCH}`),
  },
  deepTorchGpu: {
    title: 'deep: PyTorch at its best',
    needs: 'torchGpu',
    command: torch('--device cuda --best --model deep'),
  },
  ...onCpu('lenet', PLAIN_RUN, '--epochs 3'),
  ...onCpu('keras', `--model ${KERAS} ${PLAIN_EPOCH}`, '--model keras'),
  ...onCpu('deep', DEEP, '--model deep --samples 5120 --valid-samples 2000'),
  ...onCpu(
    'resnet',
    '--model resnet --epochs 1 --no-augment --limit-train 5120',
    '--model resnet --samples 5120 --valid-samples 2000',
  ),
  plain: { title: 'lenet: native, augmented', command: ours('--backend native --full-dataset') },
  watched: { title: 'lenet: native, --watch', command: ours('--backend native --full-dataset --watch') },
  averaged: { title: 'lenet: native, --ema', command: ours('--backend native --full-dataset --ema 0.99') },
  oneWorker: { title: 'lenet: native, one worker', command: ours(`--backend native --num-workers 1 ${PLAIN_RUN}`) },
  twoWorkers: { title: 'lenet: native, two workers', command: ours(`--backend native --num-workers 2 ${PLAIN_RUN}`) },
  twoRuns: {
    title: 'lenet: native, two one-worker runs at once',
    command: [
      process.execPath,
      here('side-by-side.js'),
      ...words(`--json --backend native --num-workers 1 ${PLAIN_RUN}`),
    ],
  },
  deepWorkers: { title: 'deep: native, two workers', command: ours(`--backend native --num-workers 2 ${DEEP}`) },
  deepProcesses: {
    title: 'deep: native, two processes',
    needs: 'mpi',
    command: inTwoProcesses(ours(`--backend native --num-workers 1 ${DEEP}`)),
  },
  tensorflow: { title: 'tensorflow', needs: 'binding', command: ours(`--backend tensorflow ${PLAIN_EPOCH}`) },
  tfjsFit: {
    title: "tfjs-node's model.fit",
    needs: 'binding',
    command: [process.execPath, here('peers/tfjs-fit.js'), ...words('--samples 60000 --epochs 1')],
  },
  quick: { title: 'quick: native', command: ours('--backend native --epochs 3 --quick') },
  quickTorch: {
    title: 'quick: PyTorch, CPU',
    needs: 'torch',
    command: torch('--samples 1000 --valid-samples 256 --batch-size 32 --epochs 3 --augment --no-warm-up'),
  },
};

/** Runs a command in an empty folder, so that run folders do not pile up. */
export function execute([program, ...args], seconds = Infinity) {
  const cwd = mkdtempSync(join(tmpdir(), 'mnist-train-bench-'));
  try {
    const started = performance.now();
    const timeout = seconds === Infinity ? undefined : Math.max(1, Math.round(1000 * seconds));
    const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, encoding: 'utf8', timeout });
    return {
      ok: status === 0,
      stdout,
      stderr: error?.message ?? stderr,
      seconds: (performance.now() - started) / 1000,
    };
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** The peak resident memory, in MB, of Node with these arguments. */
export function peakOf(args) {
  const report = `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`;
  const { ok, stderr } = execute([process.execPath, '--import', `data:text/javascript,${report}`, ...args]);
  if (!ok) throw new Error(stderr);
  return Math.round((Number(stderr.match(/peak (\d+)\s*$/)[1]) * 1024) / 1e6);
}

/** With `samples`, all train and validate on only so many. */
export function measure({ title, command }, { seed, samples, secondsLeft }) {
  const [train, valid] = command.includes('--json')
    ? ['--limit-train', '--limit-valid']
    : ['--samples', '--valid-samples'];
  const limits = samples ? [train, samples, valid, String(Math.min(samples, 10_000))] : [];
  const { ok, stdout, stderr, seconds } = execute([...command, '--seed', String(seed), ...limits], secondsLeft);
  if (!ok) throw new Error(`${title} failed:\n${stderr}`);
  const { trainSeconds, steps, validAccuracy, device } = JSON.parse(stdout.trim().split('\n').at(-1));
  return {
    step: (1e6 * trainSeconds) / steps,
    training: trainSeconds,
    process: seconds,
    accuracy: 100 * validAccuracy,
    device,
  };
}
