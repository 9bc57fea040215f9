import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { checkpointOnSignal } from '#src/cli/signals.js';
import { bindingWarning, coreShare } from '#src/engine/distributed/cores.js';
import { launchedProcesses, launcher } from '#src/engine/parallel/transport/mpi/launcher.js';

beforeEach(() => {
  for (const name of ['OMPI_COMM_WORLD_SIZE', 'MPI_LOCALNRANKS', 'PMI_SIZE', 'SLURM_STEP_NUM_TASKS'])
    vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

test.each([
  ['MPICH with one process on each of 4 hosts', { MPI_LOCALNRANKS: 1, PMI_SIZE: 4 }, 4, 'MPICH'],
  ['MPICH in a Slurm job of 2 hosts', { MPI_LOCALNRANKS: 3, PMI_SIZE: 6, SLURM_STEP_NUM_TASKS: 2 }, 6, 'MPICH'],
  ['MPICH with -pmi-port', { MPI_LOCALNRANKS: 2 }, 2, 'MPICH'],
  ['Open MPI in a Slurm job', { OMPI_COMM_WORLD_SIZE: 8, PMI_SIZE: 2, SLURM_STEP_NUM_TASKS: 2 }, 8, 'Open MPI'],
  ['srun --mpi=pmi2', { PMI_SIZE: 5, SLURM_STEP_NUM_TASKS: 5 }, 5, undefined],
  ['srun --mpi=pmix', { SLURM_STEP_NUM_TASKS: 3 }, 3, undefined],
  ['no launcher', {}, Number.NaN, undefined],
])("the job's processes are counted under %s", (_, env, count, family) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, String(value));
  expect([launchedProcesses(), launcher()?.family]).toEqual([count, family]);
});

const cores = (first: number, count: number, usable = count) => ({
  allowed: Array.from({ length: count }, (_, index) => first + index),
  usable,
});

test.each([
  ['bound to their own cores', [cores(0, 4), cores(4, 2)], [4, 2]],
  ['unbound in an allocation of 8 cores', [cores(40, 8), cores(40, 8)], [4, 4]],
  ['bound to two sockets', [cores(0, 8), cores(8, 8), cores(0, 8)], [4, 8, 4]],
  ['under one quota of 4 cores', [cores(0, 64, 4), cores(0, 64, 4)], [2, 2]],
])('processes %s divide the cores', (_, machine, shares) => {
  expect(machine.map((own) => coreShare(own, machine))).toEqual(shares);
});

test('a binding is reported only if it withholds cores that workers could use', () => {
  const offered = (count: number) => [cores(0, 8), { ...cores(8, 2), offer: { cores: count, remedy: 'Unbind.' } }];
  expect(bindingWarning(offered(8), 4)).toMatch(/only 2 of the 8 cores.*Unbind\.$/);
  expect([bindingWarning(offered(8), 2), bindingWarning(offered(2), 4)]).toEqual([undefined, undefined]);
});

test("SIGUSR1 reaches each of a sweep's running trials through one listener", () => {
  const before = process.listenerCount('SIGUSR1');
  const saved = [];
  const plugins = Array.from({ length: 12 }, checkpointOnSignal);
  for (const [trial, plugin] of plugins.entries())
    plugin.onRunStart({}, { requestCheckpoint: () => saved.push(trial) });
  plugins[0].onRunEnd();
  process.emit('SIGUSR1');
  expect([saved, process.listenerCount('SIGUSR1')]).toEqual([[...plugins.keys()].slice(1), before + 1]);
});
