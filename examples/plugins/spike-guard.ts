import { definePlugin } from 'mnist-train';

/** Logs a moving average of the loss, and stops the run when a step's loss exceeds `factor` times that average. */
export default function spikeGuard({ factor = 3, smoothing = 0.9 } = {}) {
  let smoothed: number | null = null;
  return definePlugin({
    name: 'spikeGuard',
    onStep({ step, loss }, context) {
      if (smoothed !== null && loss > factor * smoothed) context.stop(`the loss spiked at step ${step}`);
      smoothed = smoothed === null ? loss : smoothing * smoothed + (1 - smoothing) * loss;
      context.log('smoothed loss', smoothed);
    },
    saveState: () => smoothed,
    loadState(state) {
      smoothed = state as number | null;
    },
  });
}
