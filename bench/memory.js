// Prints the peak resident memory of the whole command on native with two workers: quick, and by epochs of all MNIST.
import { MAIN, peakOf } from './contenders.js';

for (const size of ['--quick --epochs 3', ...[1, 10, 30].map((epochs) => `--full-dataset --epochs ${epochs}`)]) {
  console.log(`${size}: ${peakOf([MAIN, ...`--backend native --num-workers 2 ${size}`.split(' ')])} MB`);
}
