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
