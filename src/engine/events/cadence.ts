import { custom, type Setting } from '../core/settings.js';
import type { Cadence, StepEvent } from './contract.js';

export function isCadence(value: unknown): value is Cadence {
  if (typeof value !== 'object' || value === null || Object.keys(value).length !== 1) return false;
  if ('steps' in value) return Number.isSafeInteger(value.steps) && Number(value.steps) >= 1;
  return 'seconds' in value && Number.isFinite(value.seconds) && Number(value.seconds) > 0;
}

export const CADENCE_FORMS = '{ steps: N } with a whole N of 1 or more, or { seconds: N } with N above 0';

export function cadenceSetting(help: string): Setting<Cadence> {
  return custom(help, CADENCE_FORMS, isCadence);
}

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
