import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gpuSampler, memoryLogger } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { EnergyMeter } from '#src/plugins/gpu/probe.js';
import { describeOnEmulatedGpu } from '../engine/backends/cuda/emulation.js';
import { otherLines, runCommand } from '../support/command.js';
import { ROOT, readJsonLines, temporaryFolder } from '../support/files.js';
import { describeWithTool, succeeds } from '../support/outside-tool.js';
import { countingEpochs, onGpus } from './support/scripts.js';

const ABSENT = join(import.meta.dirname, 'absent');
const HOURLY = { seconds: 3600 };
const PATIENCE = { timeout: 60_000, interval: 5 };

/** The last value of each of the sampler's metrics. */
const figures = ({ metrics }) =>
  Object.fromEntries(metrics.filter(({ name }) => name.startsWith('gpu')).map((it) => [it.name, it.value]));

/** Plays until there are `count` samples, so that a test does not depend on how busy the machine is. */
function playUntilSampled(sampler, run, count = 1) {
  let samples = 0;
  const watcher = {
    name: 'watcher',
    onStep: () => sleep(5),
    onMetric({ name }, { stop }) {
      if (name === 'gpu_utilization_pct' && ++samples === count) stop('sampled');
    },
  };
  return playRun([sampler, watcher], { run, epochs: countingEpochs(1, 4000) });
}

function standInSmi(body: string) {
  const path = join(temporaryFolder(), 'nvidia-smi');
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

test('with no GPU it says so once, and logs nothing', async () => {
  const played = await playRun(gpuSampler({ every: { steps: 1 } }));
  expect([played.warnings, figures(played)]).toEqual([['This run uses no GPU, so there is none to sample.'], {}]);
});

test('with neither NVML nor nvidia-smi it warns once, and the run completes', async () => {
  const sampler = gpuSampler({ every: { steps: 1 }, nvmlLibrary: ABSENT, nvidiaSmi: ABSENT });
  const played = await playRun(sampler, { run: onGpus('GPU-a') });
  expect([played.status, figures(played)]).toEqual(['completed', {}]);
  expect(played.warnings).toEqual([expect.stringMatching(/^Cannot sample the GPU/)]);
});

test('energy comes from the counter, else from power over time, else is unknown', () => {
  const joules = (...readings) => {
    const meter = new EnergyMeter(0);
    for (const [index, reading] of readings.entries()) meter.add(reading, 1000 * (index + 1));
    return meter.joules(3000);
  };
  expect(joules({ energyJoules: 50, powerWatts: 1 }, { energyJoules: 80, powerWatts: 1 })).toBe(30);
  expect(joules({ powerWatts: 100 }, { powerWatts: 200 })).toBe(100 + 150 + 200);
  expect(joules({ energyJoules: 50, powerWatts: 10 })).toBe(30);
  expect(joules({ utilizationPercent: 5 })).toBeUndefined();
});

describe.skipIf(process.platform === 'win32')('through nvidia-smi', () => {
  const ROWS = `[ "$*" = '--query-gpu=index,uuid,utilization.gpu,power.draw,memory.used --format=csv,noheader,nounits' ] || exit 2
printf '%s\\r\\n' '0, GPU-a, 11, 60.25, 100' '1, GPU-b, 0, [N/A], 2048' '2, GPU-c, [Not Supported], 300.5, [Insufficient Permissions]'`;
  const sampler = (options, body = ROWS) =>
    gpuSampler({ nvmlLibrary: ABSENT, nvidiaSmi: standInSmi(body), ...options });

  test('it logs only the GPUs in use, and leaves out a missing field without losing the others', async () => {
    const played = await playUntilSampled(sampler({ every: HOURLY }), onGpus('GPU-b', 'GPU-c'));
    expect(figures(played)).toEqual({
      gpu_utilization_pct: 0,
      gpu_memory_used_mib: 2048,
      gpu_1_power_watts: 300.5,
      gpu_energy_joules: expect.toSatisfy((joules) => joules > 0 && joules <= 300.5 * played.runSeconds),
    });
    expect(played.warnings).toEqual([]);
  });

  test('a run shorter than the interval gets a sample and its energy, also in a logger that comes first', async () => {
    const logger = memoryLogger();
    await playRun([logger, sampler({ every: HOURLY })], { run: onGpus('GPU-a') });
    expect(figures(logger)).toMatchObject({ gpu_power_watts: 60.25, gpu_energy_joules: expect.any(Number) });
  });

  test('it goes on sampling at its interval', async () => {
    const { values } = await playUntilSampled(sampler({ every: { seconds: 0.01 } }), onGpus('GPU-a'), 4);
    expect(values('gpu_utilization_pct', 'system').slice(0, 4)).toEqual([11, 11, 11, 11]);
  });

  test('a GPU with no UUID is found through CUDA_VISIBLE_DEVICES', async () => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', '1,0');
    onTestFinished(() => void vi.unstubAllEnvs());
    const played = await playUntilSampled(sampler({}), onGpus(undefined));
    expect(figures(played).gpu_memory_used_mib).toBe(2048);
  });

  test('a resumed run adds the energy from before its checkpoint', async () => {
    const resumed = sampler({});
    resumed.loadState(1e6);
    const played = await playUntilSampled(resumed, { ...onGpus('GPU-a'), resumedAt: 1 });
    expect(figures(played).gpu_energy_joules).toBeGreaterThan(1e6);
  });

  test('one that hangs is run once, holds up neither training nor the end, and is killed', async () => {
    const pids = join(temporaryFolder(), 'pids');
    const hanging = sampler({ every: { steps: 1 } }, `echo $$ >> '${pids}'\nexec sleep 600`);
    const started = {
      name: 'started',
      onEpochStart: () => vi.waitFor(() => expect(existsSync(pids)).toBe(true), PATIENCE),
    };
    const played = await playRun([hanging, started], { epochs: countingEpochs(1, 20), run: onGpus('GPU-a') });
    expect([played.steps, played.warnings]).toEqual([20, [expect.stringContaining('did not answer in time')]]);
    const [pid, ...others] = readFileSync(pids, 'utf8').trim().split('\n').map(Number);
    expect(others).toEqual([]);
    await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(/ESRCH/), PATIENCE);
  });

  test('one that hangs once times out, and sampling recovers', async () => {
    const flag = join(temporaryFolder(), 'hung');
    const body = `[ -e '${flag}' ] || { touch '${flag}'; exec sleep 600; }\n${ROWS}`;
    const played = await playUntilSampled(sampler({ every: { seconds: 0.05 } }, body), onGpus('GPU-a'));
    expect([figures(played).gpu_utilization_pct, played.warnings.length]).toEqual([11, 1]);
  });
});

const NVML_TOOLS = {
  name: 'g++ and nvml.h',
  found: Boolean(process.env.NVML_INCLUDE) && succeeds('g++', '--version'),
  howToGet: 'run `. .ci/tools.sh` first, which needs micromamba',
};

describeWithTool('Sampling through a stand-in for NVML', NVML_TOOLS, () => {
  let nvmlLibrary: string;
  beforeAll(() => {
    nvmlLibrary = join(mkdtempSync(join(tmpdir(), 'nvml-')), 'libnvml-stand-in.so');
    const source = join(import.meta.dirname, 'support/nvml-stand-in.cpp');
    execFileSync('g++', ['-shared', '-fPIC', '-I', process.env.NVML_INCLUDE, source, '-o', nvmlLibrary]);
  });
  afterAll(() => rmSync(join(nvmlLibrary, '..'), { recursive: true }));
  const sampler = (options = {}) => gpuSampler({ every: HOURLY, nvmlLibrary, nvidiaSmi: ABSENT, ...options });

  test('it converts each field, leaves out the unsupported ones, and takes energy from the counter', async () => {
    const every = { seconds: 0.01 };
    const played = await playUntilSampled(sampler({ every }), onGpus('GPU-full', 'GPU-old'), 3);
    expect(figures(played)).toEqual({
      ...{ gpu_utilization_pct: 87, gpu_power_watts: 250.5, gpu_memory_used_mib: 6000 },
      ...{ gpu_1_utilization_pct: 0, gpu_1_memory_used_mib: 6500 },
      gpu_energy_joules: 7 * (played.values('gpu_power_watts', 'system').length - 1),
    });
  });

  test('a GPU with no UUID is found by its index', async () => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(figures(await playUntilSampled(sampler(), onGpus(undefined))).gpu_utilization_pct).toBe(87);
  });

  test('where NVML does not know the GPU, nvidia-smi is asked', async () => {
    const nvidiaSmi = standInSmi("echo '0, GPU-other, 42, 1, 1'");
    const played = await playUntilSampled(sampler({ nvidiaSmi }), onGpus('GPU-other'));
    expect([figures(played).gpu_utilization_pct, played.warnings]).toEqual([42, []]);
  });

  test('a call that hangs does not keep the process from ending', async () => {
    const script = `
      import { gpuSampler } from 'mnist-train/plugins';
      import { playRun } from 'mnist-train/testing';
      const run = { devices: [{ kind: 'gpu', name: 'GPU', uuid: 'GPU-slow' }] };
      console.log((await playRun(gpuSampler({ nvmlLibrary: process.argv[1] }), { run })).warnings);`;
    const args = ['--input-type=module', '-e', script, nvmlLibrary];
    expect(String(execFileSync(process.execPath, args, { cwd: ROOT, timeout: 60_000 }))).toContain(
      'did not answer in time',
    );
  });

  test('a slow call does not stall the run, which ends without it', async () => {
    const played = await playRun(sampler({ every: { steps: 1 } }), { run: onGpus('GPU-slow') });
    expect([played.steps, figures(played)]).toEqual([3, {}]);
    expect(played.warnings).toEqual([expect.stringContaining('did not answer in time')]);
  });
});

describeOnEmulatedGpu('The command on an emulated GPU', () => {
  test('it samples the GPU that it trains on without being asked, and prints the energy', async () => {
    const rows = "echo '0, GPU-other, 1, 1, 1'; echo '1, GPU-00010203-0405-0607-0809-0a0b0c0d0e0f, 93, 410.5, 700'";
    const env = { PATH: dirname(standInSmi(rows)) + delimiter + process.env.PATH };
    const flags = '--backend cuda --epochs 1 --batch-size 4 --limit-train 8 --limit-valid 4 --out run';
    const { code, cwd, stdout, stderr } = await runCommand(flags.split(' '), { env });
    expect([code, otherLines(stderr)]).toEqual([0, '']);
    const metrics = readJsonLines(cwd, 'run/metrics.jsonl');
    expect(figures({ metrics })).toMatchObject({ gpu_utilization_pct: 93, gpu_power_watts: 410.5 });
    expect(stdout).toMatch(/^system gpu_energy_joules +\d/m);
  });
});
