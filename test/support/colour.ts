import { loadMnist } from '#src/engine/data/mnist.js';

const { train } = (await loadMnist({ limitTrain: 10_000, limitValid: 0 })).splits;

/** Their luma is the same, so nothing but colour tells them apart. */
const INKS = { red: [255, 0, 0], green: [0, 130, 0] };

/** MNIST's digits from `first` on, in red and green by turns, as 20 classes such as "green 7". */
export function colouredDigits(count: number, first = 0) {
  const inkOf = (sample: number) => (sample % 2 === 0 ? 'red' : 'green');
  const pixels = new Uint8Array(count * 784 * 3).map((_, i) => {
    const pixel = first * 784 + Math.floor(i / 3);
    return (train.pixels[pixel] * INKS[inkOf(Math.floor(pixel / 784))][i % 3]) / 255;
  });
  const labels = Array.from({ length: count }, (_, i) => `${inkOf(first + i)} ${train.labels[first + i]}`);
  return { pixels, labels, height: 28, width: 28, channels: 3 };
}

export const PAPER = [250, 230, 190];

/** MNIST's first digits in black on tinted paper. */
export function digitsOnPaper(count: number) {
  const pixels = new Uint8Array(count * 784 * 3).map(
    (_, i) => PAPER[i % 3] * (1 - train.pixels[Math.floor(i / 3)] / 255),
  );
  return { pixels, labels: train.labels.slice(0, count), height: 28, width: 28, channels: 3 };
}
