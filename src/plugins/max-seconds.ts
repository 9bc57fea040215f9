import { type At, type Context, checkSettings, type Plugin, setting } from '../index.js';

export const MAX_SECONDS_SETTINGS = {
  seconds: setting.real({
    help: 'Stop after N seconds; resume gives as long again',
    above: 0,
    required: true,
    flag: 'maxSeconds',
  }),
};

export const timeLimitReason = (seconds: number | undefined): string => `reached the limit of ${seconds} s`;

/** Stops training once the run has gone on for `seconds`. A resumed run has as long again. */
export function maxSeconds(seconds: number): Plugin {
  checkSettings('maxSeconds', MAX_SECONDS_SETTINGS, { seconds });
  let deadline = Infinity;
  const stopIfLate = ({ step }: At, { run, stop }: Context): void => {
    if (performance.now() >= deadline && step < run.plannedSteps) stop(timeLimitReason(seconds));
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
