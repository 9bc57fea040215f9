import { type At, type Context, checkSettings, type Plugin, setting } from '../index.js';
import { pluginDefinition } from './definition.js';

const SETTINGS = {
  seconds: setting.real({
    help: 'Stop after N seconds; a resumed run gets another N seconds',
    above: 0,
    required: true,
    flag: 'maxSeconds',
  }),
};

const reasonFor = (seconds: number): string => `reached the limit of ${seconds} s`;

/** Stops training after `seconds`. The limit starts over when the run is resumed. */
export function maxSeconds(seconds: number): Plugin {
  checkSettings('maxSeconds', SETTINGS, { seconds });
  let deadline = Infinity;
  const stopIfLate = ({ step }: At, { run, stop }: Context): void => {
    if (performance.now() >= deadline && step < run.plannedSteps) stop(reasonFor(seconds));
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

export const maxSecondsDefinition = pluginDefinition({
  settings: SETTINGS,
  enabledBy: ['seconds'],
  create: ({ seconds }, { options, suggest }) => ({
    ...maxSeconds(seconds),
    onRunEnd({ status, stopReason }) {
      if (status === 'stopped' && stopReason === reasonFor(seconds))
        suggest('Continue this run', ['mnist-train', 'resume', { path: options.out }]);
    },
  }),
});
