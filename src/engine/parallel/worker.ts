// The entry point of a piscina worker. A pool has one thread, so this module holds exactly one rank.
import { BarrierAborted } from './barrier.js';
import { Rank, type RankSetup } from './rank.js';

export type Task = { method: 'start'; argument: RankSetup } | { method: keyof Rank; argument: unknown };

/** A rank that was only released from an aborted barrier says so, and is not blamed for the failure. */
export type Reply = { value: unknown } | { released: true };

let rank: Rank | undefined;

export default async function perform({ method, argument }: Task): Promise<Reply> {
  if (method === 'start') {
    rank = await Rank.start(argument);
    return { value: undefined };
  }
  // Piscina replaces a dead thread with one that has never been started.
  if (!rank) throw new Error('its thread died, and its replica with it');
  try {
    return { value: rank[method](argument as never) };
  } catch (error) {
    if (error instanceof BarrierAborted) return { released: true };
    throw error;
  }
}
