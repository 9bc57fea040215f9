import { CadenceClock, checkSettings, type Given, type Plugin, setting } from '../index.js';

const SETTINGS = { every: setting.cadence({ help: 'When to record the loss', default: { steps: 1 } }) };

export interface LossTrace extends Plugin {
  readonly length: number;
  /** Returns the losses so far, and empties the trace. */
  take(): number[];
  reset(): void;
}

/** Collects the training loss on a cadence (every step by default), and on each epoch's first step. */
export function lossTrace(options: Given<typeof SETTINGS> = {}): LossTrace {
  const { every } = checkSettings('lossTrace', SETTINGS, options);
  let clock = new CadenceClock(every);
  let losses: number[] = [];
  return {
    name: 'lossTrace',
    onRunStart() {
      clock = new CadenceClock(every);
    },
    onStep(event) {
      if (clock.firesOrOpensEpoch(event)) losses.push(event.loss);
    },
    saveState: () => losses,
    loadState(state) {
      losses = [...(state as number[])];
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
