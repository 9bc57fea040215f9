import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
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
    script('nvidia-smi', 'case "$1" in --query-compute-apps*) echo 77, python, 500 MiB;; *) exit 1;; esac');
    // Three seeds from one process, of which deep's do not learn.
    const result = `{ \\"trainSeconds\\": 0.1, \\"steps\\": 468, \\"validAccuracy\\": $accuracy }`;
    script(
      'python',
      `accuracy=0.99; case "$*" in *deep*) accuracy=0.97;; esac; for i in 1 2 3; do echo "${result}"; done`,
    );
    const env = { PATH: tools + delimiter + process.env.PATH, MNIST_TRAIN_PYTHON: join(tools, 'python') };
    const { code, report } = await gpuCheck('--tests frozen.layers.stay --samples 2 --seconds 3000'.split(' '), env);
    expect([code, ...report.match(/^## .*/gm)]).toEqual([
      1,
      '## The machine: passed',
      '## Profiles: passed',
      '## lenet beside PyTorch: passed',
      '## deep beside PyTorch: failed',
      '## Kernel variants: passed',
      '## resnet and other figures: passed',
      '## The GPU suite: passed',
      '## compute-sanitizer: failed',
      '## The CPU, by cores: passed',
    ]);
    expect(report).toMatch(/gpus: 0: Emulated GPU 0.*Tests +1 passed/s);
    expect(report).toContain('memcheck, deep --precision bf16: passed');
    expect(report).toContain('racecheck, lenet: failed\n1 hazard');
    expect(report).toContain('Other programs were using a GPU, which slows whatever shares it:\n77, python');
    expect(report).toMatch(/^gradient sum and update +[\d.]+.*^conv2d_5 backward +[\d.]+/ms);
    expect(report).toMatch(/\| PyTorch at its best, GPU \| 3 \|.*\| lenet on cuda, against PyTorch's best \| [\d.]+×/s);
    expect(report).toContain("| deep in bf16, against PyTorch's best | not valid: the peer did not reach 98% |");
    expect(report).toMatch(/\| deep: cuda, bf16, no-direct-conv, against the default \| [\d.]+×/);
    expect(report).toContain('| deep: cuda, bf16, overlap: seeds with bit-identical weights | 100.00% |');
    expect(report).toMatch(/\| deep on 1 core: native, against PyTorch \| [\d.]+×/);
  });

  test('keeps the parts that it has finished when it is cut short', async () => {
    const out = join(temporaryFolder(), 'report.md');
    const flags = ['--samples', '1', '--seconds', '3000'];
    const child = spawn(process.execPath, [join(ROOT, 'scripts/gpu-check.js'), '--out', out, ...flags]);
    await once(child.stdout, 'data');
    child.kill('SIGTERM');
    await once(child, 'close');
    expect(readFileSync(out, 'utf8')).toMatch(/## Profiles: passed.*^total .*## lenet beside PyTorch: cut short/ms);
  });
});
