import type { Plugin } from 'mnist-train';
import { expect, onTestFinished, vi } from 'vitest';

/** Epochs of `steps` steps, in which each step's loss is its number. */
export function countingEpochs(epochs: number, steps: number) {
  return Array.from({ length: epochs }, (_, epoch) => ({
    steps: Array.from({ length: steps }, (_, index) => epoch * steps + index + 1),
    valid: { loss: 1 / (epoch + 1), accuracy: 0.5 },
  }));
}

export function onGpus(...uuids: (string | undefined)[]) {
  return { backend: 'cuda' as const, devices: uuids.map((uuid) => ({ kind: 'gpu' as const, name: 'Stand-in', uuid })) };
}

/** Logs each of `texts` as the metric `note`. */
export function notes(...texts: string[]): Plugin {
  return {
    name: 'notes',
    onRunStart(_run, { log }) {
      for (const text of texts) log('note', text);
    },
  };
}

/** Takes over `performance.now` for this test, and moves it on at each step. */
export function stepsLasting(milliseconds: number): Plugin {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  return {
    name: 'clock',
    onStep() {
      now += milliseconds;
    },
  };
}

export function refusal(message: RegExp) {
  return expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
}
