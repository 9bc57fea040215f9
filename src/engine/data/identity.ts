// Samples are identified by the checksums that they would have as IDX files. The hash therefore does not depend on the file
// format, and MNIST is also recognized as a CSV or as Keras's .npz.
import { createHash } from 'node:crypto';
import type { LabelledSamples } from './labelled-samples.js';
import { type KnownSet, readManifest } from './manifest.js';

const IDX_BYTES = 0x800;

export function checksumsOf({ images, labels: { indices } }: LabelledSamples): string[] {
  const { height, width, channels } = images;
  return [
    idxChecksum([indices.length, height, width, ...(channels > 1 ? [channels] : [])], images.pixels),
    idxChecksum([indices.length], indices),
  ];
}

export function datasetHash(checksums: string[], labelNames: string[]): string {
  const names = countsFromZero(labelNames) ? '' : JSON.stringify(labelNames);
  return createHash('sha256').update(checksums.join('')).update(names).digest('hex');
}

/** The well-known dataset that has a split with these image and label checksums, if any. */
export function recognise(checksums: string[], labelNames: string[]): KnownSet | undefined {
  if (!countsFromZero(labelNames)) return undefined;
  const sets = Object.values(readManifest());
  return sets.find(({ sha256 }) => checksums.every((checksum) => Object.values(sha256).includes(checksum)));
}

function countsFromZero(names: string[]): boolean {
  return names.every((name, index) => name === String(index));
}

function idxChecksum(shape: number[], values: Uint8Array): string {
  const header = Buffer.alloc(4 + 4 * shape.length);
  for (const [index, word] of [IDX_BYTES + shape.length, ...shape].entries()) header.writeUInt32BE(word, 4 * index);
  return createHash('sha256').update(header).update(values).digest('hex');
}
