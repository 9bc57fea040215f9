// Everything that the benchmark runs. Each contender is a process that prints its result as a last line of JSON.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const words = (text) => text.match(/\S+/g) ?? [];

const PYTHON = process.env.MNIST_TRAIN_PYTHON ?? 'python3';
/** `cpu` does a dry run of the GPU comparisons on a machine without a GPU. */
const PEER_DEVICE = process.env.MNIST_TRAIN_PEER_DEVICE ?? 'cuda';
/** Most CPUs emulate bf16, at a tenth of the speed. */
const GRAPH = PEER_DEVICE === 'cuda' ? '--graph --bf16' : '--graph';
const BEST = `${GRAPH} --compile`;
export const MAIN = here('../dist/cli/main.js');
export const OTHER = resolve(process.env.MNIST_TRAIN_OTHER_BUILD ?? 'no-other-build', 'dist/cli/main.js');
const KERAS = '../examples/models/keras-convnet.ts';
const SHORT_EPOCH = '--epochs 1 --no-augment --limit-train 5120';
const DEEP = `--model deep ${SHORT_EPOCH}`;
const EPOCH = '--full-dataset --epochs 1';
const PLAIN_EPOCH = `${EPOCH} --no-augment`;
// The default number of epochs. PyTorch's warm-up is excluded from its time, but V8's JIT runs during our first epoch.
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

/** PyTorch's modes on a CPU, by the end of a contender's name. */
export const TORCH_MODES = {
  Torch: '',
  TorchBf16: '--bf16',
  TorchCompiled: '--compile',
  TorchCompiledBf16: '--compile --bf16',
};

/**
 * The contenders for one model on all CPU cores, such as lenetNative, lenetWasm, lenetOther and lenetTorchBf16. PyTorch's
 * warm-up is not timed, so it needs only a few seconds of samples.
 */
function onCpu(model, flags, torchSamples) {
  const on = (backend) => ours(`--backend ${backend} ${flags}`).map((word) => (word === KERAS ? here(KERAS) : word));
  const peers = Object.entries(TORCH_MODES).map(([name, mode]) => {
    const isBf16 = mode.includes('bf16');
    const samples = isBf16 ? torchSamples / 4 : torchSamples;
    const command = torch(`--device cpu --model ${model} --valid-samples 256 --samples ${samples} ${mode}`);
    const title = `${model}: PyTorch ${mode || 'float32'}`;
    const bf16AndFloat32 = isBf16 ? [`${model}TorchBf16`, `${model}Torch`] : undefined;
    return [model + name, { title, needs: 'torch', command, runsAllSeeds: mode.includes('compile'), bf16AndFloat32 }];
  });
  return {
    [`${model}Native`]: { title: `${model}: native`, command: on('native') },
    [`${model}Wasm`]: { title: `${model}: wasm`, command: on('wasm') },
    [`${model}Other`]: {
      title: `${model}: the other build's native`,
      needs: 'other',
      command: on('native').with(1, OTHER),
    },
    ...Object.fromEntries(peers),
  };
}

/** PyTorch compiles once for all seeds. A broken step can be fast, so the time counts only if the model also learns. */
function torchOnGpu(title, flags) {
  const command = torch(`--device ${PEER_DEVICE} ${flags}`);
  return { title, needs: 'torchGpu', command, runsAllSeeds: true, leastAccuracy: 98 };
}

/** The contenders for one model on a GPU, such as deepBf16 and deepTorchGpu. */
function onGpu(model) {
  const command = ours(`--backend cuda --model ${model} --precision bf16 ${PLAIN_EPOCH}`);
  return {
    [`${model}Bf16`]: { title: `${model}: cuda, bf16`, needs: 'gpu', command },
    [`${model}TorchGpu`]: torchOnGpu(`${model}: PyTorch at its best`, `${BEST} --model ${model}`),
  };
}

/** The names of MNIST_TRAIN_CUDA_VARIANTS that change a contender's kernels. */
export const KERNEL_VARIANTS = {
  cuda: ['overlap'],
  deepBf16: [
    'overlap',
    'no-direct-conv',
    'no-grey-conv',
    'no-pooled-batch-norm',
    'no-wide-batch-norm',
    'no-wide-update',
  ],
  deep: ['no-grey-conv', 'no-wide-batch-norm'],
};

/** All cores, and then the powers of two below that. Where time runs out, the slowest are the ones left out. */
const CORES = availableParallelism();
export const CORE_COUNTS = [CORES, ...[64, 32, 16, 8, 4, 2, 1].filter((cores) => cores < CORES)];

/**
 * Contenders such as `lenetNative 4` and `lenetTorch 4`. Both are pinned to the same cores, so our main thread gets no
 * extra core.
 */
function onCores(cores) {
  const allowed = () => {
    const ranges = readFileSync('/proc/self/status', 'utf8')
      .match(/Cpus_allowed_list:\s*(\S+)/)[1]
      .split(',');
    return ranges.flatMap((range) => {
      const [first, last = first] = range.split('-').map(Number);
      return Array.from({ length: last - first + 1 }, (_, index) => first + index);
    });
  };
  const bound = process.platform === 'linux' ? ['taskset', '-c', String(allowed().slice(0, cores))] : [];
  const contenders = Object.entries({ lenet: 60_000, deep: 2560 }).flatMap(([model, samples]) => {
    const title = `${model} on ${cores} ${cores === 1 ? 'core' : 'cores'}`;
    const own = ours(
      `--backend native --model ${model} --epochs 1 --no-augment --limit-train ${samples} --limit-valid 256`,
    );
    const peer = torch(`--model ${model} --threads ${cores} --samples ${samples} --valid-samples 256`);
    return [
      [`${model}Native ${cores}`, { title: `${title}: native`, needs: 'taskset', command: [...bound, ...own] }],
      [`${model}Torch ${cores}`, { title: `${title}: PyTorch`, needs: 'torch', command: [...bound, ...peer] }],
    ];
  });
  return Object.fromEntries(contenders);
}

/** The tools that a contender may need, each with a command that succeeds if the tool is present, and how to get it. */
export const NEEDS = {
  torch: { check: [PYTHON, '-c', 'import torch'], hint: 'set MNIST_TRAIN_PYTHON to a Python that has PyTorch' },
  torchGpu: {
    check: [PYTHON, '-c', `import torch; torch.ones(1, device='${PEER_DEVICE}')`],
    hint: 'it needs an NVIDIA GPU, and MNIST_TRAIN_PYTHON set to a Python that has PyTorch for CUDA',
  },
  gpu: { check: trains('cuda'), hint: 'it needs an NVIDIA GPU' },
  overlap: {
    check: trains('cuda'),
    env: { MNIST_TRAIN_CUDA_VARIANTS: 'overlap' },
    hint: 'it needs compute capability 9.0 and CUDA 12.3',
  },
  taskset: { check: ['taskset', '--version'], hint: "it needs Linux's taskset" },
  other: { check: [process.execPath, OTHER, '--version'], hint: 'set MNIST_TRAIN_OTHER_BUILD to a built checkout' },
  mpi: { check: [MPIEXEC, '--version'], hint: 'source .ci/tools.sh' },
  binding: { check: trains('tensorflow'), hint: 'run mnist-train setup-tensorflow' },
};

/** `nothing` loads the same plugin file, which alone takes time. */
export const DATA_CALLS = [
  'nothing',
  'setSampleOrder',
  'setSampleWeights',
  'setTargets',
  'setWeightMasks',
  'sampleLosses',
];

export const CONTENDERS = {
  cuda: { title: 'cuda', needs: 'gpu', command: ours(`--backend cuda ${PLAIN_EPOCH}`) },
  cudaAugmented: { title: 'cuda, augmented', needs: 'gpu', command: ours(`--backend cuda ${EPOCH}`) },
  cudaBare: { title: 'cuda, no plugins', needs: 'gpu', command: [process.execPath, here('no-plugins.js')] },
  torchEager: torchOnGpu('PyTorch eager, GPU', ''),
  torchGraph: torchOnGpu('PyTorch in a CUDA graph, not compiled', GRAPH),
  torchBest: torchOnGpu('PyTorch at its best, GPU', BEST),
  deep: { title: 'deep: cuda', needs: 'gpu', command: ours(`--backend cuda --model deep ${PLAIN_EPOCH}`) },
  ...onGpu('deep'),
  ...onGpu('resnet'),
  ...onCpu('lenet', PLAIN_RUN, 20_480),
  ...onCpu('keras', `--model ${KERAS} ${PLAIN_EPOCH}`, 10_240),
  ...onCpu('deep', DEEP, 2560),
  ...onCpu('resnet', `--model resnet ${SHORT_EPOCH}`, 2560),
  ...onCpu('mobile', `--model mobile ${SHORT_EPOCH}`, 2560),
  ...onCpu('mixer', '--model mixer --epochs 1 --no-augment --limit-train 10240', 10_240),
  plain: { title: 'lenet: native, augmented', command: ours('--backend native --full-dataset') },
  watched: { title: 'lenet: native, --watch', command: ours('--backend native --full-dataset --watch') },
  averaged: { title: 'lenet: native, --ema', command: ours('--backend native --full-dataset --ema 0.99') },
  mixed: { title: 'lenet: native, --mixup', command: ours('--backend native --full-dataset --mixup 0.2') },
  ...Object.fromEntries(
    DATA_CALLS.map((call) => {
      const flags = [...words('--backend native --full-dataset --call'), call, '--plugin', here('data-calls.js')];
      return [call, { title: `lenet: native, ${call}`, command: [...ours(''), ...flags] }];
    }),
  ),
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
  quickOther: {
    title: "quick: the other build's native",
    needs: 'other',
    command: ours('--backend native --epochs 3 --quick').with(1, OTHER),
  },
  quickTorch: {
    title: 'quick: PyTorch, CPU',
    needs: 'torch',
    command: torch('--samples 1000 --valid-samples 256 --batch-size 32 --epochs 3 --augment --no-warm-up'),
  },
};

for (const [name, variants] of Object.entries(KERNEL_VARIANTS)) {
  const { title, command } = CONTENDERS[name];
  for (const variant of variants) {
    const env = { MNIST_TRAIN_CUDA_VARIANTS: variant };
    const needs = variant === 'overlap' ? 'overlap' : 'gpu';
    CONTENDERS[`${name} ${variant}`] = { title: `${title}, ${variant}`, needs, command, env };
  }
}
for (const cores of CORE_COUNTS) Object.assign(CONTENDERS, onCores(cores));

/** Runs a command in an empty folder, so that run folders do not pile up. `inspect` may look into it afterwards. */
export function execute([program, ...args], { seconds = Infinity, env, inspect } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'mnist-train-bench-'));
  try {
    const started = performance.now();
    const timeout = seconds === Infinity ? undefined : Math.max(1, Math.round(1000 * seconds));
    const options = { cwd, encoding: 'utf8', timeout, env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
    const { status, stdout, stderr, error } = spawnSync(program, args, options);
    const taken = (performance.now() - started) / 1000;
    const ok = status === 0;
    return {
      ok,
      stdout,
      stderr: `${stderr ?? ''}${error?.message ?? ''}`,
      seconds: taken,
      found: ok && inspect?.(cwd),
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

/** The SHA-256 of the weights that a run in this folder has saved, if there is one. */
function weightsIn(folder) {
  const manifest = readdirSync(folder, { recursive: true }).find((path) => path.endsWith(join('model', 'model.json')));
  return manifest && JSON.parse(readFileSync(join(folder, manifest))).userDefinedMetadata.weightsSha256;
}

/** Returns a result for each seed. `samples` limits the number of training and validation samples. */
export function measure({ title, command, env, runsAllSeeds }, { seeds, samples, secondsLeft }) {
  const [train, valid] = command.includes('--json')
    ? ['--limit-train', '--limit-valid']
    : ['--samples', '--valid-samples'];
  const limits = samples ? [train, samples, valid, String(Math.min(samples, 10_000))] : [];
  const line = [...command, '--seed', ...seeds.map(String), ...limits];
  const { ok, stdout, stderr, seconds, found } = execute(line, { seconds: secondsLeft, env, inspect: weightsIn });
  if (!ok) throw new Error(`${title} failed:\n${stderr}`);
  const reports = stdout.trim().split('\n').slice(-seeds.length);
  return reports.map(JSON.parse).map(({ trainSeconds, steps, validAccuracy, device }) => ({
    step: (1e6 * trainSeconds) / steps,
    training: trainSeconds,
    process: runsAllSeeds ? undefined : seconds,
    accuracy: 100 * validAccuracy,
    weights: found,
    device,
  }));
}
