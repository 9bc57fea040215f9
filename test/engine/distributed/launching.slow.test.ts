// The ways in which people start a job: through npx or a script, bound to cores, and under Slurm.
import { mkdirSync, readdirSync, realpathSync, symlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ownCores } from '#src/engine/distributed/cores.js';
import { MAIN, runCommand } from '../../support/command.js';
import { ROOT } from '../../support/files.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { folderOf } from '../data/writers.js';
import { copies, LOCAL, launch, MPICH, OPEN_MPI } from './mpi.js';

/** A batch of 32 has work for two workers. */
const FLAGS = '--backend native --epochs 1 --batch-size 32 --limit-train 32 --limit-valid 2 --no-rerun --json'.split(
  ' ',
);
const NPX = [join(dirname(process.execPath), 'npx'), '--offline', '--no', '--'];
const hasOneCore = availableParallelism() < 2;

function project(files = {}) {
  const cwd = folderOf({ 'package.json': '{}', ...files });
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  symlinkSync(MAIN, join(cwd, 'node_modules/.bin/mnist-train'));
  return cwd;
}

for (const [mpi, cause, launcher] of [
  [MPICH, "npx did not pass on MPI's connection", 'mpirun -n 2'],
  [OPEN_MPI, 'npx runs between the launcher and this process', 'mpirun -n 2 --bind-to none'],
]) {
  describeWithTool(`under ${mpi.name}`, mpi, () => {
    test('npx is refused before MPI starts, with the command to use', async () => {
      const [cwd, command] = [project(), [...NPX, 'mnist-train', ...FLAGS, '--distributed']];
      const { code, stderr } = await launch(mpi, [command, command], { cwd }).ended;
      expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
      expect(stderr).toContain(`${launcher} node ${realpathSync(MAIN)} ...`);
      expect(readdirSync(cwd)).not.toContain('runs');
    });

    test('npm may run the launcher, and the launcher a shell', async () => {
      const line = `sh -c 'mnist-train "$@"; exit $?' sh ${FLAGS.join(' ')} --distributed`;
      const script = `${mpi.prefix}/bin/mpiexec ${mpi.flags.join(' ')} -n 2 ${line}`;
      const { code, stdout, stderr } = await runCommand([], {
        cwd: project({ 'package.json': JSON.stringify({ scripts: { train: script } }) }),
        env: { ...LOCAL, MNIST_TRAIN_MPI: mpi.library },
        shell: 'exec npm run --silent train',
      });
      expect([code, stderr]).toEqual([0, expect.not.stringContaining('The launcher lets')]);
      expect(JSON.parse(stdout).workers).toBe(2);
    });
  });
}

describeWithTool("Open MPI's binding", OPEN_MPI, () => {
  test.skipIf(hasOneCore).each([
    ['hwthread', 1, [expect.stringMatching(/only 1 of the \d+ cores.*Add --bind-to none to mpirun/)]],
    ['none', 2, []],
  ])('to %s sets the workers to %i, and warns only if cores are withheld', async (binding, count, expected) => {
    const flags = ['--use-hwthread-cpus', ...OPEN_MPI.flags.map((flag) => (flag === 'none' ? binding : flag))];
    const { stdout } = await launch({ ...OPEN_MPI, flags }, copies(1, FLAGS)).ended;
    const { workers, warnings } = JSON.parse(stdout);
    expect([workers, warnings.filter((warning) => warning.includes('launcher'))]).toEqual([count, expected]);
  });
});

describeWithTool('a distributed run', MPICH, () => {
  const env = { ...LOCAL, MNIST_TRAIN_MPI: MPICH.library, SLURM_STEP_NUM_TASKS: '1' };

  test("warns when srun has not inherited sbatch's --cpus-per-task", async () => {
    const { code, stderr } = await runCommand([...FLAGS, '--distributed'], {
      env: { ...env, SLURM_CPUS_PER_TASK: '16' },
      shell: `taskset -cp ${ownCores().allowed[0]} $$ >/dev/null`,
    });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/only 1 of the 16 cores.*--cpus-per-task=16 to srun/)]);
  });

  test('is refused when any other program has closed the connection to srun', async () => {
    expect(await runCommand([...FLAGS, '--distributed'], { env: { ...env, PMI_FD: '900' } })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/The program that started this process did not pass on .*: srun node /),
    });
  });

  test("warns that a --plugin file's onOtherProcess is not called", async () => {
    const cwd = folderOf({ 'other.js': "export default { name: 'other', onOtherProcess() {} };" });
    expect(await runCommand([...FLAGS, '--distributed', '--plugin', 'other.js'], { cwd, env })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Plugin "other" is created only in process 0'),
    });
  });

  test('in the library does not open the debugger on SIGUSR1', async () => {
    const script = `import { train } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
      const plugins = [{ name: 'signals', onRunStart: () => void process.kill(process.pid, 'SIGUSR1') }];
      await train({ backend: 'native', epochs: 1, limitTrain: 32, limitValid: 2, distributed: true, plugins });`;
    const cwd = folderOf({ 'train.mjs': script });
    const { code, stderr } = await launch(MPICH, [['--inspect-port=127.0.0.1:0', 'train.mjs']], { cwd }).ended;
    expect([code, stderr]).toEqual([0, '']);
  });
});
