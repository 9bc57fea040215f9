import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { train } from 'mnist-train';
import sharp from 'sharp';
import { afterAll, beforeAll } from 'vitest';
import { loadMnist } from '#src/engine/data/mnist.js';

export const AREA = 28 * 28;
export const TEST_SPLIT = (await loadMnist()).splits.valid;

export function digit(index: number) {
  return TEST_SPLIT.pixels.slice(index * AREA, (index + 1) * AREA);
}

export function grey(values: Uint8Array, width = 28, height = values.length / width) {
  return sharp(Buffer.from(values), { raw: { width, height, channels: 1 } });
}

/** One run for all the tests of a file. Its fields are set before the first. */
export function sharedRun(options) {
  const run = { dir: '', result: undefined };
  beforeAll(async () => {
    run.dir = mkdtempSync(join(tmpdir(), 'mnist-train-'));
    run.result = await train({ backend: 'wasm', numWorkers: 1, ...options, out: run.dir });
  });
  afterAll(() => rmSync(run.dir, { recursive: true, force: true }));
  return run;
}

/** A 28 x 28 image enlarged to `side` and placed on a page, as ink from 0 to 255. `position` is [x, y], from 0 to 1. */
export async function onPage(image: Uint8Array, side: number, [width, height]: number[], position = [0.2, 0.7]) {
  const [left, top] = [Math.floor(position[0] * (width - side)), Math.floor(position[1] * (height - side))];
  const margins = { left, top, right: width - side - left, bottom: height - side - top, background: 'black' };
  return new Uint8Array(await grey(image).resize(side, side).extend(margins).greyscale().raw().toBuffer());
}

/** How alike two images are: 1 if one is a multiple of the other. */
export function likeness(a: Uint8Array, b: Uint8Array) {
  const dot = (x: Uint8Array, y: Uint8Array) => x.reduce((sum, value, i) => sum + value * y[i], 0);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}
