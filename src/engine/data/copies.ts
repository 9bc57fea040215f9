// Finds images that are equal byte for byte. A copy on both sides of a split would score memory as if it were learning.
import { crc32 } from 'node:zlib';
import type { Samples } from './dataset.js';

/** For each sample of each set, a number that exactly its copies share. The numbers are below the total count of samples. */
export function imageIds(sets: readonly Samples[], imageBytes: number): Int32Array[] {
  const starts = sets.map((_, set) => sets.slice(0, set).reduce((sum, { labels }) => sum + labels.length, 0));
  const total = sets.reduce((sum, { labels }) => sum + labels.length, 0);
  const imageOf = (id: number): Uint8Array => {
    const set = starts.findLastIndex((start) => start <= id);
    return sets[set].pixels.subarray((id - starts[set]) * imageBytes, (id - starts[set] + 1) * imageBytes);
  };
  // Open addressing, since a Map of ten million entries would take more memory than their images.
  const table = new Int32Array(2 * total + 1).fill(-1);
  const checksums = new Uint32Array(total);
  const ids = new Int32Array(total);
  for (let id = 0; id < total; id++) {
    const image = imageOf(id);
    checksums[id] = crc32(image);
    const differs = (other: number): boolean =>
      checksums[other] !== checksums[id] || Buffer.compare(imageOf(other), image) !== 0;
    let slot = checksums[id] % table.length;
    while (table[slot] >= 0 && differs(table[slot])) slot = (slot + 1) % table.length;
    if (table[slot] < 0) table[slot] = id;
    ids[id] = table[slot];
  }
  return sets.map(({ labels }, set) => ids.subarray(starts[set], starts[set] + labels.length));
}

/** Returns a test of whether an id is in any of these lists. */
export function idsAmong(lists: readonly Int32Array[]): (id: number) => boolean {
  const most = lists.reduce((top, ids) => ids.reduce((high, id) => Math.max(high, id), top), 0);
  const present = new Uint8Array(most + 1);
  for (const ids of lists) for (const id of ids) present[id] = 1;
  return (id) => present[id] === 1;
}
