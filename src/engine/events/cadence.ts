import type { Cadence } from '../core/values.js';
import type { StepEvent } from './contract.js';

/** Tracks when a cadence is due. A cadence in seconds starts counting when the clock is created. */
export class CadenceClock {
  #lastFired = performance.now();

  constructor(private readonly cadence: Cadence) {}

  /** Whether the cadence fires at `step`. Call it once per step. */
  fires(step: number): boolean {
    if ('steps' in this.cadence) return step % this.cadence.steps === 0;
    const now = performance.now();
    if (now - this.#lastFired < this.cadence.seconds * 1000) return false;
    this.#lastFired = now;
    return true;
  }

  /** Like `fires`, but also true on each epoch's first step. */
  firesOrOpensEpoch({ step, batchSize, progress }: StepEvent): boolean {
    return this.fires(step) || progress.items === batchSize;
  }

  /** The number of steps from `step` to the next due step; Infinity for a cadence in seconds. */
  stepsUntilDue(step: number): number {
    return 'steps' in this.cadence ? this.cadence.steps - (step % this.cadence.steps) : Infinity;
  }
}
