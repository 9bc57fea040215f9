import type { Plugin } from '../engine/contract.js';

export interface LossTrace extends Plugin {
  readonly length: number;
  /** Returns the losses so far, and empties the trace. */
  take(): number[];
  reset(): void;
}

/** Collects the training loss of each optimizer step. */
export function lossTrace(): LossTrace {
  const losses: number[] = [];
  return {
    name: 'lossTrace',
    onStep({ loss }) {
      losses.push(loss);
    },
    get length() {
      return losses.length;
    },
    take: () => losses.splice(0),
    reset() {
      losses.length = 0;
    },
  };
}
