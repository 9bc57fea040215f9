import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Nvrtc } from '#src/engine/backends/cuda/nvrtc.js';
import { compile, fingerprint, fusedPtx, shippedPtx } from '#src/engine/backends/cuda/programs.js';
import { SHIPPING_NVRTC, shippedPrograms } from '../../../../scripts/shipped-programs.js';
import { temporaryFolder } from '../../../support/files.js';
import { describeWithNvrtc } from './emulation.js';

const STALE = 'The PTX is stale. Run: npm run build:ptx';
const SHIPPED = Object.entries(shippedPrograms());

test.each(SHIPPED)('%s.ptx was made from the current sources, for CUDA 12.0, and has no atomics', (name, program) => {
  const ptx = shippedPtx(name);
  expect(ptx.split('\n')[0], STALE).toBe(`// fingerprint ${fingerprint(program)}`);
  expect(ptx.match(/^\.version .*/m)[0]).toBe('.version 8.0');
  expect(ptx.match(/\b(atom|red)\./g)).toBeNull();
});

describeWithNvrtc(
  'the shipped PTX',
  () => {
    test.each(SHIPPED)('%s.ptx is what NVRTC writes', (name, program) => {
      expect(compile(program, Nvrtc.find()) === shippedPtx(name), STALE).toBe(true);
    });
  },
  SHIPPING_NVRTC,
);

describeWithNvrtc('compiling on first use', () => {
  const source = 'extern "C" __global__ void nothing() {}';
  const compiled = (driver = '99.0') => fusedPtx(source, 90, driver);
  const cacheFolder = () => join(process.env.XDG_CACHE_HOME, 'mnist-train/ptx');
  const cacheFile = () => join(cacheFolder(), readdirSync(cacheFolder())[0]);
  beforeEach(() => void vi.stubEnv('XDG_CACHE_HOME', temporaryFolder()));
  afterEach(() => void vi.unstubAllEnvs());

  test('the second use needs no NVRTC', () => {
    const ptx = compiled();
    expect(ptx).toContain('.entry nothing');
    vi.stubEnv('MNIST_TRAIN_NVRTC', 'no-such-library.so');
    expect(compiled()).toBe(ptx);
  });

  test('a cached file that was cut short is made again', () => {
    const ptx = compiled();
    truncateSync(cacheFile(), 100);
    expect([compiled(), readFileSync(cacheFile(), 'utf8')]).toEqual([ptx, ptx]);
  });

  test('a cache that cannot be written does no harm', () => {
    writeFileSync(join(process.env.XDG_CACHE_HOME, 'mnist-train'), 'a file, not a folder');
    expect(compiled()).toContain('.entry nothing');
  });

  test('an NVRTC that is newer than the driver is not used', () => {
    expect(compiled('11.8')).toBeUndefined();
  });

  test("a failure has the compiler's log", () => {
    expect(() => fusedPtx('nonsense', 90, '99.0')).toThrow(/program\.cu.*error/s);
  });
});
