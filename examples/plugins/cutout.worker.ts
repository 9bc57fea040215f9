import type { WorkerHooks } from 'mnist-train';

/** Cutout (DeVries and Taylor, 2017): blanks a random square of each image. */
export default ({ side }: { side: number }): WorkerHooks => ({
  transformBatch({ pixels, rows, height, width, channels, random }) {
    for (let sample = 0; sample < rows.length; sample++) {
      const [top, left] = [height, width].map((length) => Math.floor(random() * (length - side + 1)));
      for (let y = top; y < top + side; y++) {
        const start = ((sample * height + y) * width + left) * channels;
        pixels.fill(0, start, start + side * channels);
      }
    }
  },
});
