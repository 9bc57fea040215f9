// Random layers draw from the engine's generator. tfjs's own cannot be repeated, and with a seed it repeats one mask.
import type { Tensor } from '@tensorflow/tfjs';
import { product } from '../../core/math.js';
import { draw, Purpose, streamKey, uniform } from '../../core/random.js';
import { SELU_FLOOR } from '../../graph/ops/noise.js';
import { tf } from './runtime.js';

/** The noise of one training pass. Its nth use has the same random stream as the graph's nth dropout layer. */
export class Noise {
  #uses = 0;

  /** `keys` seed this worker's samples, and `firstKey` the first of the global batch. */
  constructor(
    private readonly seed: number,
    private readonly epoch: number,
    private readonly keys: Int32Array,
    private readonly firstKey: number,
  ) {}

  dropout(input: Tensor, rate: number, shape: number[] = input.shape, sharedByBatch = false): Tensor {
    if (!(rate > 0 && rate < 1)) {
      this.#uses++;
      return input.clone();
    }
    const [threshold, gain] = [Math.fround(rate), 1 / (1 - rate)];
    const mask = this.#draw(shape, (key, i) => (uniform(key, i) >= threshold ? gain : 0), sharedByBatch);
    return tf.mul(input, mask);
  }

  /** Dropped values become SELU's floor, and the result keeps its mean and variance. */
  alphaDropout(input: Tensor, rate: number): Tensor {
    if (!(rate > 0 && rate < 1)) return input.clone();
    const kept = this.#draw(input.shape, (key, i) => Number(uniform(key, i) >= rate));
    const gain = 1 / Math.sqrt((1 - rate) * (1 + rate * SELU_FLOOR ** 2));
    const mixed = tf.add(tf.mul(tf.sub(input, SELU_FLOOR), kept), (1 - rate) * SELU_FLOOR);
    return tf.mul(mixed, gain);
  }

  normal(shape: number[], mean: number, deviation: number): Tensor {
    return this.#draw(shape, (key, i) => {
      const radius = Math.sqrt(-2 * Math.log(1 - uniform(key, 2 * i)));
      return mean + deviation * radius * Math.cos(2 * Math.PI * uniform(key, 2 * i + 1));
    });
  }

  #draw(shape: number[], valueAt: (key: number, index: number) => number, sharedByBatch = false): Tensor {
    const stream = streamKey(this.seed, Purpose.dropout + this.#uses++, this.epoch);
    const keys = sharedByBatch ? [this.firstKey] : this.keys;
    const values = new Float32Array(product(shape));
    const size = values.length / keys.length;
    for (let slot = 0; slot < keys.length; slot++) {
      const key = draw(stream, keys[slot]);
      for (let i = 0; i < size; i++) values[slot * size + i] = valueAt(key, i);
    }
    return tf.tensor(values, shape, 'float32');
  }
}
