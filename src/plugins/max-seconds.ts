import { checkSettings, real } from '../engine/core/settings.js';
import type { At, Context, Plugin } from '../engine/events/contract.js';

export const MAX_SECONDS = real('Stop after N seconds; resume gives as long again', 'above 0', (limit) => limit > 0);

/** Stops training once the run has gone on for `seconds`. A resumed run has as long again. */
export function maxSeconds(seconds: number): Plugin {
  checkSettings({ maxSeconds: MAX_SECONDS }, { maxSeconds: seconds ?? null });
  let deadline = Infinity;
  const stopIfLate = ({ step }: At, { run, stop }: Context): void => {
    if (performance.now() >= deadline && step < run.plannedSteps) stop(`reached the limit of ${seconds} s`);
  };
  return {
    name: 'maxSeconds',
    onRunStart() {
      deadline = performance.now() + 1000 * seconds;
    },
    onStep: stopIfLate,
    onEpochEnd: stopIfLate,
  };
}
