// The built-in dataset: MNIST's four IDX files.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { MnistTrainError, messageOf } from '../core/errors.js';
import { type Dataset, NO_SAMPLES, type Samples } from './dataset.js';
import { type KnownSet, readManifest } from './manifest.js';
import { mnistFolder, readStart } from './mnist-files.js';
import type { DataOptions } from './settings.js';

type Limits = Pick<DataOptions, 'limitTrain' | 'limitValid'>;

const SIDE = 28;
const IMAGES = { suffix: 'images-idx3-ubyte', headerBytes: 16, sampleBytes: SIDE * SIDE };
const LABELS = { suffix: 'labels-idx1-ubyte', headerBytes: 8, sampleBytes: 1 };

/**
 * The CRC of each file up to its Nth sample, so that a short run reads no more than it needs. The CRCs cover every byte, so
 * the headers need no parsing. A CRC detects damage in a quarter of SHA-256's time.
 */
const CHECKSUMS: Record<string, Record<number, number>> = {
  'train-images-idx3-ubyte': { 1000: 0x1d7e7cc4, 10000: 0xea450ff3, 60000: 0xe9f4d8b3 },
  'train-labels-idx1-ubyte': { 60000: 0xe0cb4ad2 },
  't10k-images-idx3-ubyte': { 2000: 0x93433f46, 10000: 0x91373bdf },
  't10k-labels-idx1-ubyte': { 10000: 0x4ab9eff9 },
};

export async function loadMnist({ limitTrain = 60_000, limitValid = 10_000 }: Limits = {}): Promise<Dataset> {
  const { title, classes, normalization, sha256 } = readManifest().mnist as Required<KnownSet>;
  // Read at least one validation sample, so that the split exists even if the run skips validation.
  const [train, valid] = await Promise.all([readSplit('train', limitTrain), readSplit('t10k', limitValid || 1)]);
  return {
    name: title,
    hash: createHash('sha256').update(Object.values(sha256).join('')).digest('hex'),
    height: SIDE,
    width: SIDE,
    channels: 1,
    classes,
    normalization,
    splits: { train, valid, test: NO_SAMPLES },
    validatesOnTest: true,
    published: ['train', 'valid'],
    notes: [],
  };
}

async function readSplit(prefix: string, count: number): Promise<Samples> {
  const [pixels, labels] = await Promise.all([IMAGES, LABELS].map((kind) => readSamples(prefix, kind, count)));
  return { pixels, labels };
}

async function readSamples(prefix: string, kind: typeof IMAGES, wanted: number): Promise<Uint8Array> {
  const { suffix, headerBytes, sampleBytes } = kind;
  const name = `${prefix}-${suffix}`;
  const counts = Object.keys(CHECKSUMS[name]).map(Number);
  const count = counts.find((samples) => samples >= wanted) ?? Math.max(...counts);
  const into = new Uint8Array(new SharedArrayBuffer(headerBytes + count * sampleBytes));
  const path = join(mnistFolder(), name);
  try {
    await readStart(path, into);
    if (crc32(into) !== CHECKSUMS[name][count]) throw new Error('its checksum is wrong');
    return into.subarray(headerBytes, headerBytes + wanted * sampleBytes);
  } catch (cause) {
    const message = `The MNIST file ${path} is unusable: ${messageOf(cause)}.`;
    throw new MnistTrainError('INVALID_DATA', `${message} Install mnist-train again, or in a clone, run npm ci.`, {
      cause,
    });
  }
}
