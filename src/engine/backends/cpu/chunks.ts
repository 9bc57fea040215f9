import type { TensorSpec } from '../../graph/weights.js';
import { usesBatchStatistics } from '../../graph/weights.js';

/** Samples that go through the network together: few enough for their activations to stay in the cache. */
export const PASS_SAMPLES = 16;
export const MAX_CHUNKS = 16;

/**
 * How many chunks a batch is cut into. Each chunk's gradient is summed alone and the chunks are added in a fixed
 * order, so the result does not depend on who took which. Batch statistics need a worker's whole share at once.
 */
export function chunkCount(batchSize: number, tensors: readonly TensorSpec[], workers: number): number {
  if (usesBatchStatistics(tensors)) return Math.min(workers, batchSize);
  return Math.min(MAX_CHUNKS, Math.ceil(batchSize / PASS_SAMPLES));
}
