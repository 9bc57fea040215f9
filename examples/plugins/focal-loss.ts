import { definePlugin } from 'mnist-train';

/** Focal loss (Lin and others, 2017): a sample that the model already gets right counts less, by (1 - p) ** gamma. */
export default function focalLoss({ gamma = 2 } = {}) {
  return definePlugin({
    name: 'focalLoss',
    worker: { module: new URL('./focal-loss.worker.ts', import.meta.url), options: { gamma } },
  });
}
