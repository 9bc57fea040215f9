import { definePlugin } from 'mnist-train';

/** Logs a histogram of the model's confidence on the validation images, and the image with the lowest confidence. */
export default function doubts() {
  let confidences = new Float32Array();
  return definePlugin({
    name: 'doubts',
    onRunStart({ data, resumedAt }) {
      if (!resumedAt) confidences = new Float32Array(data.samples.valid);
    },
    onEvalBatch({ split, first, predictions: { classes, probabilities } }, { run }) {
      if (split !== 'valid') return;
      for (const [i, best] of classes.entries()) confidences[first + i] = probabilities[i * run.classes.length + best];
    },
    onEpochEnd(_event, context) {
      const index = confidences.reduce((least, value, i) => (value < confidences[least] ? i : least), 0);
      const { pixels, height, width, channels } = context.samples('valid');
      const size = height * width * channels;
      const image = { pixels: pixels.subarray(index * size, (index + 1) * size), height, width, channels };
      context.logImage('most doubted', { ...image, caption: `Image ${index}` });
      context.logHistogram('confidence', confidences);
    },
    saveState: async () => ({ confidences }),
    loadState(state) {
      ({ confidences } = state as { confidences: Float32Array<ArrayBuffer> });
    },
  });
}
