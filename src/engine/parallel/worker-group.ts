// The workers of one run, as the main thread sees them: in this process, or in several.
import type { Placement } from '../backends/backend.js';
import { shareOf } from '../core/math.js';
import type { Interrupter } from './interrupter.js';
import type { Rank } from './rank.js';

export type Argument<Method extends keyof Rank> = Parameters<Rank[Method]>[0];
export type Result<Method extends keyof Rank> = Awaited<ReturnType<Rank[Method]>>;

/** Tasks run in the order in which they are given. */
export interface WorkerGroup {
  readonly interrupter: Interrupter;
  readonly placement: Pick<Placement, 'devices' | 'stepSeconds' | 'workers' | 'warnings'>;
  /** False once a worker has failed, after which the replicas may disagree or be gone. */
  readonly isHealthy: boolean;
  /** An index into the devices. */
  deviceOf(rank: number): number;
  /** Runs a task on every rank, and returns their results by rank. */
  all<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>[]>;
  /** Runs a task on rank 0 only, for state that is the same on all replicas. */
  first<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>>;
  /** [images, classes]. Each image is scored by exactly one rank. */
  logits(pixels: Uint8Array): Promise<Float32Array>;
  close(): Promise<void>;
}

export function dealImages(pixels: Uint8Array, imageBytes: number, count: number): Uint8Array[] {
  return Array.from({ length: count }, (_, index) => {
    const { first, size } = shareOf(pixels.length / imageBytes, index, count);
    return pixels.subarray(first * imageBytes, (first + size) * imageBytes);
  });
}

export function joinLogits(shares: Float32Array[]): Float32Array {
  const logits = new Float32Array(shares.reduce((length, share) => length + share.length, 0));
  let offset = 0;
  for (const share of shares) {
    logits.set(share, offset);
    offset += share.length;
  }
  return logits;
}
