// The entry point of a piscina worker. A pool has one thread, so this module holds exactly one rank.

import type { InferenceJob, Placement } from '../backends/backend.js';
import { collectGarbage } from '../core/environment.js';
import { type ErrorCode, isUsageError } from '../core/errors.js';
import type { GroupMemory } from './group-memory.js';
import { Rank } from './rank.js';
import { BarrierAborted } from './transport/barrier.js';

export type WorkerTask =
  | { method: 'ping'; argument?: undefined }
  | { method: 'start'; argument: { job: InferenceJob; placement: Placement; memory: GroupMemory; thread: number } }
  | { method: keyof Rank; argument: unknown };

/**
 * An error loses its code between threads, so a refusal of bad input is sent as a reply. A rank that was only released
 * from an aborted barrier also replies, so that the failure is not attributed to it.
 */
export type Reply = { value: unknown } | { refusal: string; code: ErrorCode } | { released: true };

let rank: Rank | undefined;

export default async function perform({ method, argument }: WorkerTask): Promise<Reply> {
  if (method === 'ping') return { value: undefined };
  try {
    if (method === 'start') {
      if (rank) {
        rank = undefined;
        collectGarbage();
      }
      const { job, placement, memory, thread } = argument;
      rank = await Rank.start(job, placement, memory, thread);
      return { value: undefined };
    }
    // Piscina replaces a dead thread with one that has never been started.
    if (!rank) throw new Error('its thread died, so its copy of the model is lost');
    return { value: await rank[method](argument as never) };
  } catch (error) {
    if (error instanceof BarrierAborted) return { released: true };
    if (isUsageError(error)) return { refusal: error.message, code: error.code };
    throw error;
  }
}
