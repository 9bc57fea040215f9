import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { memoryCap, memoryCleanup, memoryLogger } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { countOf, describeOnEmulatedGpu } from '../engine/backends/cuda/emulation.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, readJsonLines } from '../support/files.js';
import { TINY, traceOf, traceOfAltered } from '../support/training.js';
import { countingEpochs, onGpus, refusal } from './support/scripts.js';

const mebibytes = (reserved: number, inUse: number) => ({
  reservedBytes: reserved * 2 ** 20,
  inUseBytes: inUse * 2 ** 20,
});
const shrinking = ({ cleanups }) => (cleanups === 0 ? mebibytes(120, 90) : mebibytes(80, 70));

describe('memoryCap', () => {
  test('it reports both figures on its cadence, after the first step and when a split ends', async () => {
    const script = { epochs: [{ steps: Array(7).fill(1) }], memory: ({ step }) => mebibytes(10 * step, step) };
    const { values, cleanups } = await playRun(memoryCap({ maxMb: 70, every: { steps: 3 } }), script);
    expect(values('device_memory_reserved_mib', 'system')).toEqual([10, 30, 60, 70]);
    expect(values('device_memory_in_use_mib', 'system')).toEqual([1, 3, 6, 7]);
    expect(cleanups).toBe(0);
  });

  test('over the cap it cleans up and measures again, and the run goes on if that was enough', async () => {
    const { status, cleanups, values } = await playRun(memoryCap({ maxMb: 100 }), { memory: shrinking });
    expect([status, cleanups]).toEqual(['completed', 1]);
    expect(values('device_memory_reserved_mib', 'system').slice(0, 2)).toEqual([120, 80]);
  });

  test('the larger figure counts, and the failure gives both and the cap', async () => {
    await expect(playRun(memoryCap({ maxMb: 100 }), { memory: () => mebibytes(50, 101) })).rejects.toThrow(
      /cap of 100 MiB even after a cleanup: 50\.00 MiB reserved and 101\.00 MiB in use/,
    );
  });

  test('on a CUDA device it cleans up only when that is allowed', async () => {
    const script = { run: onGpus('GPU-a'), memory: shrinking };
    await expect(playRun(memoryCap({ maxMb: 100 }), script)).rejects.toThrow(/120\.00 MiB.*`allowCudaCleanup`/);
    expect((await playRun(memoryCap({ maxMb: 100, allowCudaCleanup: true }), script)).cleanups).toBe(1);
  });

  test('if the backend reports no memory usage, it logs unsupported and warns once', async () => {
    const { values, warnings } = await playRun(memoryCap({ maxMb: 1 }));
    expect(new Set(values('device_memory', 'system'))).toEqual(new Set(['unsupported']));
    expect(warnings).toEqual([expect.stringMatching(/cap is not enforced/)]);
  });

  test('a cap that is missing or not above 0 is refused', () => {
    expect(() => memoryCap({})).toThrow(refusal(/maxMb is missing/));
    expect(() => memoryCap({ maxMb: 0 })).toThrow(refusal(/above 0/));
  });

  test('a real run over the cap fails with its telemetry flushed and its weights saved', async () => {
    const { code, stderr, cwd } = await runCommand([...TINY_FLAGS, '--out', 'run', '--max-device-memory-mb', '1']);
    const [run, { outcome }] = [join(cwd, 'run'), readJson(cwd, 'run/run.json')];
    const reserved = readJsonLines(run, 'metrics.jsonl').findLast(({ name }) => name === 'device_memory_reserved_mib');
    expect(code).toBe(1);
    expect(stderr).toContain(`cap of 1 MiB even after a cleanup: ${reserved.value.toFixed(2)} MiB reserved and`);
    expect(outcome.status).toBe('failed');
    expect(loggedLosses(run)).toHaveLength(outcome.steps);
    expect(existsSync(join(run, 'model/weights.bin'))).toBe(true);
  });

  test('a real leak is caught at the step that exceeds the cap, and a run without it stays under', async () => {
    const [healthy, leaky] = [memoryLogger(), memoryLogger()];
    const options = (logger) => ({
      ...TINY,
      limitTrain: 640,
      plugins: [memoryCap({ maxMb: 20, every: { steps: 1 } }), logger],
    });
    expect((await traceOf(options(healthy))).steps).toBe(40);
    const leak = (placement) => {
      placement.replicaModule = new URL('./support/leaky-replica.js', import.meta.url).href;
    };
    await expect(traceOfAltered(options(leaky), { placement: leak })).rejects.toThrow(
      /over the cap of 20 MiB even after a cleanup/,
    );
    const reserved = leaky.values('device_memory_reserved_mib', 'system');
    expect(reserved.at(-1)).toBeGreaterThan(20);
    expect(reserved.at(-3)).toBeLessThanOrEqual(20);
  });
});

describe('memoryCleanup', () => {
  const epochs = countingEpochs(3, 4);
  const reports = ({ metrics }) =>
    metrics.filter(({ name }) => name === 'memory_cleanup').map((it) => `${it.step} ${it.value}`);

  test('it cleans on its steps and its epochs, and reports skip for any other epoch', async () => {
    const played = await playRun(memoryCleanup({ every: { steps: 5 }, everyEpochs: 2 }), { epochs });
    expect(reports(played)).toEqual(['4 skip', '5 cleaned', '8 cleaned', '10 cleaned', '12 skip']);
    expect(played.cleanups).toBe(3);
  });

  test('on a CUDA device it is disabled unless allowed', async () => {
    const refused = await playRun(memoryCleanup(), { run: onGpus('GPU-a') });
    expect([reports(refused), refused.cleanups]).toEqual([['3 disabled'], 0]);
    expect(refused.warnings).toEqual([expect.stringContaining('`allowCudaCleanup`')]);
    const allowed = await playRun(memoryCleanup({ allowCudaCleanup: true }), { run: onGpus('GPU-a') });
    expect([reports(allowed), allowed.cleanups]).toEqual([['3 cleaned'], 1]);
  });

  test('on wasm it really frees memory, and leaves the loss trace alone', async () => {
    const reserved = [];
    const gauge = {
      name: 'gauge',
      onEpochEnd: async (_at, { memory }) => void reserved.push((await memory()).reservedBytes),
    };
    const options = { ...TINY, epochs: 2 };
    const cleaned = await traceOf({ ...options, plugins: [gauge, memoryCleanup(), gauge] });
    expect(reserved[1]).toBeLessThan(reserved[0]);
    expect(reserved.slice(2)).toEqual(reserved.slice(0, 2));
    expect(cleaned.losses).toEqual((await traceOf(options)).losses);
  });
});

describeOnEmulatedGpu('Device memory on an emulated GPU', () => {
  const options = { ...TINY, backend: 'cuda', epochs: 2, batchSize: 4, limitTrain: 8, limitValid: 4 };

  test('a cleanup frees driver memory only when allowed, and leaves the loss trace alone', async () => {
    const trainWith = async (cleanup) => {
      const held = [];
      const gauge = { name: 'gauge', onEpochEnd: () => void held.push(countOf('bytes held')) };
      const { losses } = await traceOf({ ...options, plugins: [gauge, cleanup, gauge] });
      return { losses, freed: [held[0] - held[1], held[2] - held[3]] };
    };
    const refused = await trainWith(memoryCleanup());
    const allowed = await trainWith(memoryCleanup({ every: { steps: 3 }, everyEpochs: 1, allowCudaCleanup: true }));
    expect(refused.freed).toEqual([0, 0]);
    expect(Math.min(...allowed.freed)).toBeGreaterThan(0);
    expect(allowed.losses).toEqual(refused.losses);
  });

  test("the cap uses the driver's allocations, and fails a run that exceeds it", async () => {
    const logger = memoryLogger();
    let held = 0;
    const onRunEnd = () => {
      held = countOf('bytes held');
    };
    const run = traceOf({ ...options, plugins: [memoryCap({ maxMb: 0.5 }), logger, { name: 'gauge', onRunEnd }] });
    await expect(run).rejects.toThrow(/over the cap of 0.5 MiB: .* `allowCudaCleanup`/);
    expect(logger.values('device_memory_in_use_mib', 'system').at(-1)).toBeCloseTo(held / 2 ** 20, 3);
  });
});
