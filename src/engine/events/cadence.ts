import type { Cadence } from '../core/values.js';
import type { StepEvent } from './contract.js';

/** Follows one cadence. Its seconds count from when it was made. */
export class CadenceClock {
  #lastFired = performance.now();

  constructor(private readonly cadence: Cadence) {}

  /** Whether the cadence fires at `step`. Ask once for each step. */
  fires(step: number): boolean {
    if ('steps' in this.cadence) return step % this.cadence.steps === 0;
    const now = performance.now();
    if (now - this.#lastFired < this.cadence.seconds * 1000) return false;
    this.#lastFired = now;
    return true;
  }

  /** As `fires`, but also on each epoch's first step. */
  firesOrOpensEpoch({ step, batchSize, progress }: StepEvent): boolean {
    return this.fires(step) || progress.items === batchSize;
  }

  /** How many steps may follow `step` before it must be asked again. */
  stepsUntilDue(step: number): number {
    return 'steps' in this.cadence ? this.cadence.steps - (step % this.cadence.steps) : Infinity;
  }
}
