import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createReplica } from '#src/engine/backends/cuda/replica.js';
import { driverVersion, listGpus, openDriver } from '#src/engine/backends/nvidia/devices.js';
import { driverPath, PARAMETERS } from '#src/engine/backends/nvidia/driver.js';
import { Profiler } from '#src/engine/core/profiler.js';
import { OPTIMIZERS, stateVectors } from '#src/engine/recipe/optimizers.js';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { loadJob } from '#src/engine/training/job.js';
import { runCommand } from '../../../support/command.js';
import { ROOT } from '../../../support/files.js';
import { expectClose, placementOf, TINY, traceOf } from '../../../support/training.js';
import { afterFirstUse, countOf, describeOnEmulatedGpu, emulate, GEFORCE, H100, T4 } from './emulation.js';

const SMALL = { ...TINY, backend: 'cuda', learningRate: 0.002, batchSize: 4, limitTrain: 8, limitValid: 2 };
const held = () => [countOf('bytes held'), countOf('handles held')];

/** In a process of its own, since koffi's stacks can be resized for background calls only before its first call. */
function countsAfter(script: string, names: string[]) {
  const program = `
    import koffi from 'koffi';
    import { source } from './scripts/source.js';
    ${script};
    const count = koffi.load(process.env.MNIST_TRAIN_CUDA_DRIVER).func('double emulatedCount(str)');
    process.on('exit', () => console.log(JSON.stringify(${JSON.stringify(names)}.map((name) => count(name)))));`;
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT }).toString());
}

/** A single replica on this thread, and its first epoch's steps. */
async function replicaFor(given: object, profiler?: Profiler) {
  const options = resolveOptions({ ...SMALL, ...given });
  const job = await loadJob(options);
  const rankContext = { rank: 0, workers: 1 };
  const replica = createReplica(job, {
    ...rankContext,
    profiler,
    settings: (await placementOf(job, options)).settings,
  });
  const order = Int32Array.from(job.dataset.splits.train.labels.keys());
  const steps = [...order].map((first) => ({
    batch: { ...rankContext, epoch: 1, order, first, size: 1, weight: 1 },
    scalars: OPTIMIZERS.adamw.scalars({ step: first + 1, learningRate: 0.01, weightDecay: 0.01 }),
  }));
  return { replica, steps, pixels: job.dataset.splits.train.pixels };
}

const stateOf = (replica) => Object.fromEntries(stateVectors('adamw').map((name) => [name, replica.read(name)]));

function plainStep(replica, { batch, scalars }) {
  const stats = replica.gradients(batch);
  replica.update(scalars);
  return stats;
}

test('--backend cuda without a driver exits 2, says what is missing, and writes nothing', async () => {
  const env = { MNIST_TRAIN_CUDA_DRIVER: 'no-such-driver.so' };
  const { code, stderr, cwd } = await runCommand(['--backend', 'cuda', '--quick'], { env });
  expect(stderr).toContain('no NVIDIA driver. Install one');
  expect([code, readdirSync(cwd)]).toEqual([2, []]);
});

describeOnEmulatedGpu('the cuda backend, emulated', () => {
  test('warming up starts the driver in the background, and hides its faults', () => {
    emulate({ failure: 'cuInit:1' });
    const script = `(await source('engine/backends/cuda/backend.ts')).warmUp()`;
    expect(countsAfter(script, ['cuInit'])).toEqual([1]);
  });

  test('a sweep makes one context for all its trials, and holds nothing afterwards', () => {
    const options = { ...SMALL, vary: { seed: [1, 2, 3] } };
    const script = `await (await import('mnist-train')).sweep(${JSON.stringify(options)})`;
    expect(countsAfter(script, ['contexts made', 'handles held'])).toEqual([1, 0]);
  });

  test("lenet's first step group has more than one step", async () => {
    await afterFirstUse({}, () => traceOf({ ...SMALL, epochs: 1 }));
    expect([countOf('sumAndUpdate_adamw'), countOf('cuGraphLaunch')]).toEqual([2, 1]);
  });

  test.each([
    [{ gpus: [] }, {}, /no NVIDIA GPU\. Check nvidia-smi/],
    [{ version: 11_080 }, {}, /driver is too old\. It supports CUDA 11\.8/],
    [{ gpus: [{ ...T4, capability: 52 }] }, {}, /GPU is too old\. Emulated GPU 0 has compute capability 5\.2/],
    [
      { gpus: [H100, T4] },
      { gpus: [0, 1], precision: 'bf16' },
      /does not support bf16\. Emulated GPU 1 .* 7\.5.*`precision/,
    ],
    [{ gpus: [H100, T4] }, { gpus: [2] }, /no GPU 2\. Give `gpus` any of 0 \(Emulated GPU 0\), 1 /],
    [{ gpus: [H100, T4] }, { gpus: [0, 1], numWorkers: 1 }, /more GPUs than workers/],
    [{}, { model: 'deep', batchSize: 60_000, limitTrain: 60_000 }, /batch is too large.*`batchSize`/],
  ])('on %j, it refuses %j with %s', async (machine, options, message) => {
    emulate(machine);
    await expect(traceOf({ ...SMALL, numWorkers: undefined, ...options })).rejects.toMatchObject({
      code: 'BACKEND_UNAVAILABLE',
      message: expect.stringMatching(message),
    });
  });

  test('the command uses the GPU by default, and names it', async () => {
    const { code, stdout } = await runCommand('--epochs 1 --limit-train 8 --limit-valid 4'.split(' '));
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^Backend +cuda on Emulated GPU 0, 1 worker\n/)]);
  });

  test('the driver reports its version and each GPU, or the problem', () => {
    emulate({ gpus: [GEFORCE], version: 12_040 });
    const uuid = 'GPU-00010203-0405-0607-0809-0a0b0c0d0e0f';
    const gpu = { name: 'Emulated GPU 0', uuid, memoryBytes: GEFORCE.memoryBytes, capability: 86 };
    const driver = openDriver(driverPath());
    expect([driverVersion(driver), listGpus(driver)]).toMatchObject(['12.4', [gpu]]);
    emulate({ gpus: [] });
    expect(() => listGpus(driver)).toThrow('no NVIDIA GPU');
  });

  test('--gpus gives each chosen GPU a worker, and the losses match those of one worker', async () => {
    const one = await traceOf(SMALL);
    const devices = [];
    const plugins = [{ name: 'devices', onRunStart: (run) => void devices.splice(0, 2, ...run.devices) }];
    const two = await afterFirstUse({ gpus: [H100, GEFORCE, T4] }, () =>
      traceOf({ ...SMALL, numWorkers: undefined, gpus: [2, 0], plugins }),
    );
    expect(two.workers).toBe(2);
    expect(devices).toMatchObject([
      { name: 'Emulated GPU 2', uuid: expect.stringMatching(/^GPU-2021/) },
      { kind: 'gpu' },
    ]);
    expectClose([...two.losses, two.validLoss], [...one.losses, one.validLoss], 1e-5);
    expect([0, 1, 2].map((gpu) => countOf(`kernels on GPU ${gpu}`))).toEqual([7, 0, 7]);
  });

  test('more workers than GPUs are assigned round-robin', async () => {
    await afterFirstUse({ gpus: [H100, H100] }, () =>
      traceOf({ ...SMALL, limitValid: 0, numWorkers: 3, gpus: [1, 0] }),
    );
    expect(countOf('kernels on GPU 1')).toBe(2 * countOf('kernels on GPU 0'));
  });

  test('a step group of any length takes a few graphs and one read, and is bit-identical to single steps', async () => {
    const single = await replicaFor({ batchSize: 1, limitTrain: 13 });
    const batchStats = single.steps.map((step) => plainStep(single.replica, step));
    const state = stateOf(single.replica);
    single.replica.dispose();
    const { replica, steps } = await replicaFor({ batchSize: 1, limitTrain: 13 });
    emulate();
    expect(replica.fusedSteps(steps)).toEqual(batchStats);
    expect(['cuGraphLaunch', 'cuLaunchKernelEx', 'cuMemcpyDtoHAsync_v2'].map(countOf)).toEqual([3, 0, 1]);
    expect(stateOf(replica)).toEqual(state);
    replica.dispose();
  });

  test('a profile has a row for each fused kernel, and an event around each', async () => {
    const { profile } = await afterFirstUse({}, () => traceOf({ ...SMALL, profile: true }));
    expect(profile.map(({ name }) => name)).toEqual([
      ...['augmentation, conv2d_1 to dense_2 forward and backward', 'gradient sum and update'],
      ...['launches', 'waiting', 'plugins', 'coordination', 'profiler'],
    ]);
    expect(countOf('cuEventElapsedTime')).toBe(2 * 2);
    expect(countOf('cuEventDestroy_v2')).toBe(countOf('cuEventCreate'));
    await afterFirstUse({}, () => traceOf(SMALL));
    expect(countOf('cuEventCreate')).toBe(0);
  });

  test('layer by layer, a profile names each layer and changes no result', async () => {
    const options = { ...SMALL, model: 'deep', precision: 'bf16', batchSize: 1, limitTrain: 3, limitValid: 0 };
    const { profile, losses } = await traceOf({ ...options, clipNorm: 1, augment: false, profile: true });
    const names = profile.map(({ name }) => name);
    expect(names.slice(0, 3)).toEqual(['input', 'weight layout', 'conv2d_1 forward']);
    expect(names).toContain('batch_normalization_2 + activation_2 (relu) + max_pooling2d_1 backward');
    expect(names.slice(-8, -5)).toEqual(['conv2d_1 backward', 'gradient sum', 'update']);
    expect(losses).toEqual((await traceOf({ ...options, clipNorm: 1, augment: false })).losses);
  });

  test("a later epoch's first step group is prepared ahead, unless a plugin then changes the rate", async () => {
    const options = { ...SMALL, epochs: 2, schedule: 'constant' };
    const lowered = (when: object) => traceOf({ ...options, plugins: [{ name: 'lowers', ...when }] });
    const late = await lowered({ onEpochEnd: (_, { setLearningRate }) => setLearningRate(0.0005) });
    const foreseen = await lowered({
      onRunStart: (_, { setLearningRate }) => setLearningRate((step) => (step > 2 ? 0.0005 : 0.002)),
    });
    expect(late.model.tensors).toEqual(foreseen.model.tensors);
    expect(late.losses).not.toEqual((await traceOf(options)).losses);
  });

  test('memory() is what the driver has handed out, and releasing frees the workspace and the graphs', async () => {
    const [bytesBefore] = held();
    const { replica, pixels } = await replicaFor({});
    const [training, [, handles]] = [replica.memory(), held()];
    const logits = replica.logits(pixels);
    expect(replica.memory().inUseBytes).toBe(held()[0] - bytesBefore);
    expect(replica.memory().inUseBytes).toBeGreaterThan(training.inUseBytes);
    replica.releaseMemory();
    expect([replica.memory(), ...held()]).toEqual([training, bytesBefore + training.inUseBytes, handles - 2]);
    expect(replica.logits(pixels.subarray(784, 2 * 784))).toEqual(logits.subarray(10, 20));
    expect(replica.logits(pixels)).toEqual(logits);
    replica.dispose();
  });

  test('a run continues bit-identically from state that was read and written back', async () => {
    const first = await replicaFor({ batchSize: 1, limitTrain: 4 });
    first.replica.fusedSteps(first.steps.slice(0, 2));
    const state = stateOf(first.replica);
    const batchStats = first.replica.fusedSteps(first.steps.slice(2));
    first.replica.dispose();
    const { replica, steps } = await replicaFor({ batchSize: 1, limitTrain: 4 });
    for (const [name, values] of Object.entries(state)) replica.write(name, values);
    expect(replica.fusedSteps(steps.slice(2))).toEqual(batchStats);
    replica.dispose();
  });

  test('a run holds no resources after it finishes or runs out of memory', async () => {
    const before = held();
    await traceOf({ ...SMALL, numWorkers: 2 });
    emulate({ gpus: [{ ...T4, memoryBytes: before[0] + 2 ** 20 }] });
    await expect(traceOf(SMALL)).rejects.toThrow(/cannot run: the GPU is out of memory.*smaller `batchSize`/);
    expect(held()).toEqual(before);
  });

  test('a fault on one of two workers ends the run, and does not leave the other waiting', async () => {
    await traceOf({ ...SMALL, numWorkers: 2 });
    emulate({ failure: 'cuGraphLaunch:3' });
    const message = expect.stringMatching(/rank \d failed: cuGraphLaunch failed with CUDA_ERROR_UNKNOWN/);
    await expect(traceOf({ ...SMALL, numWorkers: 2 })).rejects.toMatchObject({ code: 'WORKER_FAILED', message });
  });

  test.each(Object.keys(PARAMETERS))('a failure of %s is reported by name', async (name) => {
    emulate({ failure: `${name}:1` });
    const life = async () => {
      const { replica, steps } = await replicaFor({ limitTrain: 1 }, new Profiler());
      plainStep(replica, steps[0]);
      replica.dispose();
    };
    await expect(life()).rejects.toThrow(`${name} failed with CUDA_ERROR_UNKNOWN`);
  });
});
