// Random layers. Each sample has its own stream, `draw(streamKey(seed, purpose, epoch), row)`, so no result depends on the
// worker that draws it. Inference graphs have none of these.

import type { Dims, OpDefinition, Value } from '../op.js';
import { defineOp } from '../op.js';
import { type ActivationName, activation } from './activation.js';
import { binary, type OperatorName } from './elementwise.js';

export interface DropoutAttributes {
  rate: number;
  /** Selects the random stream, so that each layer has its own. */
  purpose: number;
}

/** Keeps element i of a sample if `uniform(stream, i) >= fround(rate)`, and scales it by 1 / (1 - rate). */
export const dropout: OpDefinition<DropoutAttributes, 'dropout'> = {
  name: 'dropout',
  inferShape: ([input]) => [input],
  gradient: ({ rate, purpose }, outputGradient, graph) => [graph.add(dropout, [outputGradient], { rate, purpose })],
};

/** Element i is `uniform(stream, i)`, or a standard normal from elements 2i and 2i + 1 by the Box-Muller transform. */
export const random = defineOp<{ isNormal: boolean; purpose: number; dims: Dims }>()({
  name: 'random',
  inferShape: (_, { dims }) => [dims],
});

export interface NoiseAttributes {
  kind: 'dropout' | 'alphaDropout' | 'gaussianNoise' | 'gaussianDropout';
  /** The rate of a dropout, or the standard deviation of a Gaussian. */
  amount: number;
  purpose: number;
  /** Of the noise, which is broadcast over the input. */
  dims: Dims;
}

/** SELU's value for a very negative input. */
export const SELU_FLOOR = -1.7580993408473766;

export const noise = defineOp<NoiseAttributes>()({
  name: 'noise',
  inferShape: ([input]) => [input],
  lower({ inputs: [x], kind, amount, purpose, dims }, graph) {
    const apply = (name: ActivationName, input: Value, parameter: number) =>
      graph.add(activation, [input], { activation: name, parameter });
    const join = (operator: OperatorName, ...inputs: Value[]) => graph.add(binary, inputs, { operator });
    const drawn = graph.add(random, [], { isNormal: kind.startsWith('gaussian'), purpose, dims });
    if (kind === 'gaussianNoise') return join('add', x, apply('times', drawn, amount));
    if (kind === 'gaussianDropout') return join('multiply', x, apply('plus', apply('times', drawn, amount), 1));
    const mask = apply('keptScale', drawn, amount);
    if (kind === 'dropout') return join('multiply', x, mask);
    // Dropped values become SELU's floor, and the result keeps its mean and variance.
    const scale = (1 - amount) / Math.sqrt((1 - amount) * (1 + amount * SELU_FLOOR ** 2));
    const kept = join('multiply', apply('plus', x, -SELU_FLOOR), mask);
    return apply('times', apply('plus', kept, SELU_FLOOR), scale);
  },
});
