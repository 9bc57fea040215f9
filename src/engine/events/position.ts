// How far a run has progressed. The event processor owns the current position, and advances it as it delivers events.
import type { Scores, Split } from '../core/values.js';
import { type BatchStats, EMPTY_STATS } from '../recipe/loss.js';
import type { At } from './contract.js';

export interface Position extends Readonly<At> {
  /** An epoch goes through its phases in order; `closing` has only `onEpochEnd` left. */
  readonly phase: 'train' | 'valid' | 'closing';
  /** The current split's totals so far, over all ranks. */
  readonly stats: BatchStats;
  /** Scores of this epoch's finished splits. */
  readonly train?: Scores;
  readonly valid?: Scores;
  /** One less than `epoch` from the end of an epoch until the next begins. */
  readonly epochsBegun: number;
}

export const START: Position = { step: 0, epoch: 1, phase: 'train', stats: EMPTY_STATS, epochsBegun: 0 };

export function isMidEpoch({ phase, stats }: Position): boolean {
  return phase !== 'train' || stats.samples > 0;
}

export function afterSplit(position: Position, split: Split, scores: Scores | undefined): Position {
  const emptied = { ...position, stats: EMPTY_STATS };
  if (split === 'train') return { ...emptied, phase: 'valid', train: scores };
  return split === 'valid' ? { ...emptied, phase: 'closing', valid: scores } : emptied;
}

export function afterEpoch({ step, epoch, epochsBegun }: Position): Position {
  return { ...START, step, epoch: epoch + 1, epochsBegun };
}
