import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { sweep, train } from 'mnist-train';
import { expect, onTestFinished, test } from 'vitest';
import { MAIN, runCommand } from '../../support/command.js';
import { loggedLosses, ROOT, readJson, readJsonLines, temporaryFolder } from '../../support/files.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { expectClose } from '../../support/training.js';
import { describeOnEmulatedGpu, emulate, H100 } from '../backends/cuda/emulation.js';
import { withHooks } from '../backends/steering-suite.js';
import { csv, digits, folderOf, tableOf } from '../data/writers.js';
import { checkpointsOf, newRunDir, substanceOf } from '../runs/support.js';
import { copies, launch, MPICH, OPEN_MPI } from './mpi.js';

/** The last batch has 2 samples, fewer than the 3 processes. */
const JOB = { backend: 'native', numWorkers: 1, epochs: 2, batchSize: 80, limitTrain: 162, limitValid: 2 };
const flagsOf = (options: object) =>
  Object.entries(options).flatMap(([key, value]) => [
    `--${key.replace(/[A-Z]/g, (it) => `-${it.toLowerCase()}`)}`,
    String(value),
  ]);
const FLAGS = [...flagsOf(JOB), '--no-rerun'];
const ENDLESS = [
  ...FLAGS,
  ...flagsOf({ epochs: 100_000, schedule: 'constant', learningRate: 0.001, out: 'run' }),
  '--no-checkpoints',
];
const DEADLINE = { timeout: 10_000, interval: 50 };
const PATIENCE = { timeout: 60_000, interval: 50 };

const plainRun = async (options = {}) => (await train({ ...JOB, ...options, out: newRunDir() })).runDir;

/** Every process records its rank and pid when it loads this plugin. */
const REGISTER = `import { appendFileSync } from 'node:fs';
appendFileSync('pids', (process.env.PMI_RANK ?? process.env.OMPI_COMM_WORLD_RANK) + ' ' + process.pid + '\\n');
export default { name: 'register' };`;

async function underWay(mpi, count: number, flags = []) {
  const cwd = folderOf({ 'register.js': REGISTER });
  const job = launch(mpi, copies(count, [...ENDLESS, '--plugin', 'register.js', ...flags]), { cwd });
  await expect.poll(() => job.output.stdout, PATIENCE).toMatch(/^Epoch +2\//m);
  const pids = readFileSync(join(cwd, 'pids'), 'utf8')
    .trim()
    .split('\n')
    .sort()
    .map((line) => Number(line.split(' ')[1]));
  const alive = () => pids.filter((pid) => existsSync(`/proc/${pid}/fd/1`));
  // Open MPI's processes outlive a launcher that is killed.
  onTestFinished(() => {
    for (const pid of alive()) process.kill(pid, 'SIGKILL');
  });
  return { ...job, pids, alive, dir: join(cwd, 'run') };
}

for (const mpi of [MPICH, OPEN_MPI]) {
  describeWithTool(`under ${mpi.name}`, mpi, () => {
    test('1, 2 and 3 processes are bit-identical to a run without MPI, and only process 0 prints or writes', async () => {
      const expected = substanceOf(await plainRun());
      for (const count of [1, 2, 3]) {
        const folders = Array.from({ length: count }, temporaryFolder);
        const { code, stdout, stderr } = await launch(mpi, copies(count, [...FLAGS, '--out', 'run', '--json']), {
          folders,
        }).ended;
        expect([code, JSON.parse(stdout).workers], stderr).toEqual([0, count]);
        expect(substanceOf(join(folders[0], 'run'))).toEqual(expected);
        expect(folders.slice(1).flatMap((folder) => readdirSync(folder))).toEqual([]);
      }
    });

    test('steering and worker hooks on 2 processes are bit-identical to a run without MPI', async () => {
      const cwd = temporaryFolder();
      const teacher = await plainRun();
      const mining = join(ROOT, 'examples/plugins/hard-examples.ts');
      const flags = [...FLAGS, ...flagsOf({ mixup: 1, prune: 0.5, distill: teacher, plugin: mining })];
      expect(await runCommand([...flags, '--out', 'alone'], { cwd })).toMatchObject({ code: 0 });
      const { code, stderr } = await launch(mpi, copies(2, [...flags, '--out', 'run']), { cwd }).ended;
      expect(code, stderr).toBe(0);
      expect(substanceOf(join(cwd, 'run'))).toEqual(substanceOf(join(cwd, 'alone')));
    });

    test('a worker hook that fails in process 1 fails the run, after a checkpoint', async () => {
      const plugin = JSON.stringify(withHooks('throws', { row: 159 }));
      const cwd = folderOf({ 'throws.js': `export default ${plugin};` });
      const flags = [...FLAGS, '--no-shuffle', '--plugin', 'throws.js', '--out', 'run'];
      const { code, stderr } = await launch(mpi, copies(2, flags), { cwd }).ended;
      expect([code, stderr]).toEqual([
        1,
        expect.stringContaining('Plugin "throws" failed in transformBatch, at step 2'),
      ]);
      expect(checkpointsOf(join(cwd, 'run')).map(({ step }) => step)).toEqual([1]);
    });

    test.each(['deep', 'resnet'])(
      '%s on 2 processes uses whole-batch statistics, and is bit-identical to a run without MPI',
      async (model) => {
        const options = { model, epochs: 1, numWorkers: model === 'deep' ? 1 : 2 };
        const cwd = temporaryFolder();
        const flags = [...flagsOf({ ...JOB, ...options, out: 'run' }), '--no-rerun'];
        const { code, stderr } = await launch(mpi, copies(2, flags), { cwd }).ended;
        expect(code, stderr).toBe(0);
        expect(substanceOf(join(cwd, 'run'))).toEqual(substanceOf(await plainRun({ ...options, numWorkers: 1 })));
      },
    );

    test("a profile covers every process's workers", async () => {
      const cwd = temporaryFolder();
      const { stdout } = await launch(mpi, copies(2, [...FLAGS, '--out', 'run', '--json', '--profile']), { cwd }).ended;
      const { profile, trainSeconds } = JSON.parse(stdout);
      expect(profile.reduce((sum, { seconds }) => sum + seconds, 0) / trainSeconds).toBeCloseTo(1, 2);
      const { traceEvents } = readJson(join(cwd, 'run/profile.json'));
      const { tid } = traceEvents.find(({ args }) => args?.name === 'worker 1');
      expect(traceEvents.filter((event) => event.tid === tid && event.name === 'update')).toHaveLength(6);
    });

    test('when one process is killed, all exit non-zero within 10 seconds', async () => {
      const { pids, alive, ended } = await underWay(mpi, 2);
      process.kill(pids[1], 'SIGKILL');
      await expect.poll(alive, DEADLINE).toEqual([]);
      expect((await ended).code).not.toBe(0);
    });

    test('SIGUSR1 saves a checkpoint, and training continues', async () => {
      const { child, dir, alive } = await underWay(mpi, 2);
      child.kill('SIGUSR1');
      await expect.poll(() => checkpointsOf(dir), DEADLINE).toHaveLength(1);
      await expect.poll(() => loggedLosses(dir).length, DEADLINE).toBeGreaterThan(checkpointsOf(dir)[0].step);
      child.kill('SIGTERM');
      await expect.poll(alive, DEADLINE).toEqual([]);
    });

    test('a library from another MPI implementation than the launcher is refused', async () => {
      const env = { MNIST_TRAIN_MPI: (mpi === MPICH ? OPEN_MPI : MPICH).library };
      expect(await launch(mpi, copies(2, FLAGS), { env }).ended).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(`The launcher is ${mpi.name}'s`),
      });
    });
  });
}

describeWithTool('a distributed run', MPICH, () => {
  test('that is killed with 3 processes resumes with 2, of which only process 0 has the folder, to a bit-identical result', async () => {
    const killer =
      "export default { name: 'killer', pauseEvery: { steps: 5 }, async onPause(_, { run }) { if (run.resumedAt) return; await new Promise((done) => setTimeout(done, 500)); process.kill(process.pid, 'SIGKILL'); } };";
    const cwd = folderOf({ 'killer.js': killer });
    const steering = { clipNorm: 1, classWeights: 'balanced' };
    const { code } = await launch(
      MPICH,
      copies(3, [...FLAGS, ...flagsOf(steering), '--plugin', 'killer.js', '--out', 'run']),
      { cwd },
    ).ended;
    expect([code === 0, checkpointsOf(join(cwd, 'run')).at(-1).step]).toEqual([false, 3]);
    const resumed = await launch(MPICH, copies(2, ['resume', 'run', '--num-workers', '2']), {
      folders: [cwd, temporaryFolder()],
    }).ended;
    expect(resumed).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/4 workers in 2 processes.*resumed after step 3/s),
    });
    expect(substanceOf(join(cwd, 'run'))).toEqual(substanceOf(await plainRun(steering)));
  });

  test("in the library, on the standard ABI, follows process 0's plugins, and gives every process the result", async () => {
    const plugins = `[{ name: 'steers', pauseEvery: { steps: 1 }, async onPause({ step }, context) {
      if (step === 1) this.saved = await context.weights();
      if (step === 2) await context.restoreWeights(this.saved);
      context.setLearningRate(0.001 * step);
      if (step === 4) context.stop('enough');
    } }]`;
    const options = { ...JOB, model: 'resnet', batchSize: 8, limitTrain: 40 };
    const script = (more: string) => `import { train } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
      const { steps, validLoss } = await train({ ...${JSON.stringify(options)}, plugins: ${plugins}, ${more} });
      console.log(steps, validLoss);`;
    const cwd = folderOf({ 'together.mjs': script('distributed: true'), 'alone.mjs': script('numWorkers: 2') });
    const env = { MNIST_TRAIN_MPI: join(MPICH.prefix, 'lib/libmpi_abi.so.1') };
    const [together, alone] = await Promise.all([
      launch(MPICH, [['together.mjs'], ['together.mjs']], { cwd, env }).ended,
      launch(MPICH, [['alone.mjs']], { cwd }).ended,
    ]);
    expect(alone.stdout).toMatch(/^4 \d/);
    expect(together).toMatchObject({ code: 0, stdout: alone.stdout.repeat(2) });
  });

  test('saves a checkpoint when only one process gets SIGTERM, and its memory cap counts both processes', async () => {
    const { pids, alive, dir } = await underWay(MPICH, 2, ['--max-device-memory-mb', '999']);
    process.kill(pids[1], 'SIGTERM');
    await expect.poll(alive, DEADLINE).toEqual([]);
    const { status, steps } = readJson(dir, 'run.json').outcome;
    expect([status, checkpointsOf(dir).at(-1).step]).toEqual(['interrupted', steps]);
    const local = await runCommand([...FLAGS, ...flagsOf({ numWorkers: 2, maxDeviceMemoryMb: 999, out: 'run' })]);
    const memoryOf = (run: string) =>
      readJsonLines(run, 'metrics.jsonl').find(({ name }) => name === 'device_memory_in_use_mib').value;
    expect(memoryOf(dir) / memoryOf(join(local.cwd, 'run'))).toBeCloseTo(1, 0);
  });

  test.each([0, 1])('ends within 10 seconds when a worker of process %i fails in a step', async (place) => {
    const fault = `const { isMainThread } = require('node:worker_threads');
      const { subarray } = Int32Array.prototype;
      let calls = 0;
      if (!isMainThread) Int32Array.prototype.subarray = function (...args) {
        if (++calls > 40) { require('node:fs').writeFileSync('failed', ''); throw new Error('no luck'); }
        return subarray.apply(this, args);
      };`;
    const cwd = folderOf({ 'fault.cjs': fault });
    const commands = copies(2, ENDLESS).with(place, [
      '-e',
      `process.env.NODE_OPTIONS = '--require ./fault.cjs'; process.argv.splice(1, 0, ''); import('${pathToFileURL(MAIN)}')`,
      '--',
      ...ENDLESS,
      '--distributed',
    ]);
    const { child, ended } = launch(MPICH, commands, { cwd });
    await expect.poll(() => existsSync(join(cwd, 'failed')), PATIENCE).toBe(true);
    await expect.poll(() => child.exitCode, DEADLINE).toBeGreaterThan(0);
    expect((await ended).stderr).toMatch(new RegExp(`worker of rank ${place} failed: no luck`));
  });

  test('names a difference in version, options, model or data, and writes nothing', async () => {
    const model = (units: number) =>
      `export default ({ tf, inputShape, classes }) => tf.sequential({ layers: [tf.layers.flatten({ inputShape }), tf.layers.dense({ units: ${units} }), tf.layers.dense({ units: classes })] });`;
    const folders = [1, 2].map((own) =>
      folderOf({ 'digits.csv': csv(tableOf(digits(60, own))), 'model.js': model(own) }),
    );
    const other = join(folders[1], 'package');
    for (const part of ['dist', 'data/manifest.json']) cpSync(join(ROOT, part), join(other, part), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(other, 'node_modules'));
    writeFileSync(join(other, 'package.json'), JSON.stringify({ ...readJson(ROOT, 'package.json'), version: '9.9.9' }));
    const [first] = copies(1, FLAGS);
    for (const [commands, message] of [
      [[first, first.with(0, join(other, 'dist/cli/main.js'))], /Process 1, .* has mnist-train 9\.9\.9/],
      [[first, [...first, '--seed', '7']], /Process 1, .*: --seed is 7 in this process, but 42 in process 0/],
      [copies(2, [...FLAGS, '--model', 'model.js']), /Process 1, .*model.js, has different layers/],
      [copies(2, [...FLAGS, '--data', 'digits.csv']), /Process 1, .*digits.csv, has different samples/],
    ]) {
      expect(await launch(MPICH, commands, { folders }).ended).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(message),
      });
      expect(existsSync(join(folders[0], 'runs'))).toBe(false);
    }
  });

  test('as a sweep has the trials of a local one, all in the folder of process 0', async () => {
    const folders = [temporaryFolder(), temporaryFolder()];
    const flags = ['sweep', ...FLAGS, '--vary', 'seed=1,2,3', '--out', 'all', '--json'];
    const { trials } = JSON.parse((await launch(MPICH, copies(2, flags), { folders }).ended).stdout);
    const local = await sweep({ ...JOB, vary: { seed: [1, 2, 3] }, out: newRunDir() });
    expect(trials.map(({ runDir }) => substanceOf(runDir))).toEqual(
      local.trials.map(({ runDir }) => substanceOf(runDir)),
    );
    expect(new Set(trials.map(({ runDir }) => readJson(runDir, 'run.json').devices[0].process))).toEqual(
      new Set([undefined, 1]),
    );
    expect(readdirSync(folders[1])).toEqual([]);
  });

  test('is refused where the library sees each of the launched processes alone', async () => {
    const env = {
      MNIST_TRAIN_MPI: MPICH.library,
      SLURM_STEP_NUM_TASKS: '4',
      UCX_TLS: 'self,sm',
      FI_PROVIDER: 'tcp',
      FI_TCP_IFACE: 'lo',
    };
    expect(await runCommand([...FLAGS, '--distributed'], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/4 processes were launched.*srun --mpi/),
    });
  });

  describeOnEmulatedGpu('on two GPUs', () => {
    test('matches one process within 1e-4, and each process uses and samples its own GPU', async () => {
      emulate({ gpus: [H100, H100] });
      const smi = `#!/bin/sh
        echo 0, GPU-00010203-0405-0607-0809-0a0b0c0d0e0f, 50, 100.0, 7
        echo 1, GPU-10111213-1415-1617-1819-1a1b1c1d1e1f, 60, 100.0, 7`;
      const tools = temporaryFolder();
      writeFileSync(join(tools, 'nvidia-smi'), smi, { mode: 0o755 });
      const options = { backend: 'cuda', batchSize: 4, limitTrain: 11, learningRate: 0.002 };
      const env = { PATH: [tools, join(MPICH.prefix, 'bin'), process.env.PATH].join(':') };
      const flags = [...FLAGS, ...flagsOf({ ...options, telemetryInterval: 0.05, out: 'run' })];
      const { code, stderr, cwd } = await launch(MPICH, copies(2, flags), { env }).ended;
      expect(code, stderr).toBe(0);
      const losses = (dir: string) => loggedLosses(dir).map(({ value }) => value);
      expectClose(losses(join(cwd, 'run')), losses(await plainRun(options)), 1e-4);
      expect(new Set(readJson(cwd, 'run/run.json').devices.map(({ uuid }) => uuid)).size).toBe(2);
      const names = readJsonLines(cwd, 'run/metrics.jsonl').map(({ name }) => name);
      expect(names, stderr).toEqual(expect.arrayContaining(['gpu_utilization_pct', 'gpu_1_utilization_pct']));
    });
  });
});

test('with no MPI library, --distributed exits 2 and says how to get one; and without the flag none is looked for', async () => {
  const env = { MNIST_TRAIN_MPI: join(temporaryFolder(), 'absent.so') };
  expect(await runCommand([...FLAGS, '--distributed'], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('does not load as an MPI library'),
  });
  expect(await runCommand(FLAGS, { env })).toMatchObject({ code: 0 });
  expect(JSON.parse((await runCommand(['doctor', '--json'], { env })).stdout).system.mpi).toMatchObject({ ok: false });
});
