import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { describeOnEmulatedGpu } from './engine/backends/cuda/emulation.js';
import { ROOT, temporaryFolder } from './support/files.js';

async function gpuCheck(flags: string[], env: object) {
  const out = join(temporaryFolder(), 'report.md');
  const args = [join(ROOT, 'scripts/gpu-check.js'), '--out', out, ...flags];
  const ended = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } }).catch(
    (error) => error,
  );
  return { ...ended, report: existsSync(out) && readFileSync(out, 'utf8') };
}

test('gpu-check says so where there is no GPU, and fails', async () => {
  expect(await gpuCheck([], { MNIST_TRAIN_CUDA_DRIVER: 'no-such-driver.so' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There is no GPU to check: no NVIDIA driver'),
    report: false,
  });
});

describeOnEmulatedGpu('gpu-check', () => {
  test('runs each part, goes on after one that fails, and writes one report', async () => {
    const tools = temporaryFolder();
    const script = (name: string, body: string) =>
      writeFileSync(join(tools, name), `#!/bin/sh\n${body}`, { mode: 0o755 });
    script('compute-sanitizer', 'case "$2" in memcheck) shift 4; exec "$@";; racecheck) echo 1 hazard; exit 1;; esac');
    script('python', `echo '{ "trainSeconds": 0.1, "steps": 469, "validAccuracy": 0.99 }'`);
    const env = { PATH: tools + delimiter + process.env.PATH, MNIST_TRAIN_PYTHON: join(tools, 'python') };
    const { code, report } = await gpuCheck(['--tests', 'frozen layers', '--samples', '2'], env);
    expect([code, ...report.match(/^## .*/gm)]).toEqual([
      1,
      '## The machine: passed',
      '## The GPU suite: passed',
      '## compute-sanitizer: failed',
      '## The benchmark: passed',
    ]);
    expect(report).toMatch(/gpus: 0: Emulated GPU 0.*Tests +1 passed/s);
    expect(report).toContain('memcheck, deep --precision bf16: passed');
    expect(report).toContain('racecheck, lenet: failed\n1 hazard');
    expect(report).toMatch(/\| deep: cuda, bf16 \| 3 \|.*\| lenet on cuda, against PyTorch's best \| [\d.]+×/s);
  });
});
