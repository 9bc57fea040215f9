import type { OpDefinition } from '../op.js';

export interface DropoutAttributes {
  rate: number;
  /** Selects the random stream, so that each dropout layer has its own mask. */
  purpose: number;
}

/**
 * Keeps element i of a sample if `uniform(draw(streamKey(seed, purpose, epoch), row), i) >= fround(rate)`, and scales it by
 * 1 / (1 - rate). Inference graphs have no dropout.
 */
export const dropout: OpDefinition<DropoutAttributes, 'dropout'> = {
  name: 'dropout',
  inferShape: ([input]) => [input],
  gradient: ({ rate, purpose }, outputGradient, graph) => [graph.add(dropout, [outputGradient], { rate, purpose })],
};
