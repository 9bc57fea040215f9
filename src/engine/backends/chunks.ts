// How a batch is cut up. The cuts depend on the batch size alone.
import { shareOf } from '../core/math.js';

export interface Range {
  first: number;
  size: number;
}

/** Samples that go through the network together: few enough for their activations to stay in the cache. */
export const PASS_SAMPLES = 16;
export const MAX_CHUNKS = 16;

/**
 * How many chunks a batch is split into. Each chunk is summed separately and the chunks are added in a fixed order, so
 * the result does not depend on which worker took which chunk.
 */
export function chunkCount(batchSize: number): number {
  return Math.min(MAX_CHUNKS, Math.ceil(batchSize / PASS_SAMPLES));
}

/** What `transformBatch` gets: the CPU's chunks, cut into passes. Returns those that overlap `range`. */
export function hookChunks(batchSize: number, range: Range): Range[] {
  const count = chunkCount(batchSize);
  const passes: Range[] = [];
  for (let chunk = 0; chunk < count; chunk++) {
    const share = shareOf(batchSize, chunk, count);
    for (let first = share.first, end = first + share.size; first < end; first += PASS_SAMPLES) {
      const size = Math.min(PASS_SAMPLES, end - first);
      if (first < range.first + range.size && first + size > range.first) passes.push({ first, size });
    }
  }
  return passes;
}
