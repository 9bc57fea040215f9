// The fused path: one block a sample, and one kernel for the whole model.
import { advance, type Value } from '../arguments.js';
import type { GradientParts, Path, Site } from '../pass.js';
import type { Launch } from '../stream.js';
import { type FusedLayout, THREADS } from './layout.js';

export function fusedPath({ stages, sharedBytes, recordLength }: FusedLayout): Path {
  const launch = (kernel: string, { capacity, feed, weights }: Site, ...results: Value[]): Launch => ({
    program: 'fused',
    kernel,
    blocks: [capacity],
    threads: THREADS,
    sharedBytes,
    args: [feed, weights, ...results],
  });

  return {
    inferenceCapacity: 4096,
    inference(site) {
      const logits = site.arena.floats(site.capacity * stages[stages.length - 1].constants.channels);
      return { launches: [launch('inferSample', site, logits)], logits };
    },
    training(site, tallies) {
      const records = site.arena.zeros(site.capacity * recordLength);
      const each = { stride: recordLength, count: 'one a sample' } as const;
      const parts = stages.flatMap(({ stage: { layer }, constants }): GradientParts[] => {
        const [first, second] = [advance(records, constants.record), advance(records, constants.biasRecord)];
        const kernel = layer.type === 'conv' ? { terms: first } : { factors: first, terms: second };
        const bias = layer.bias ? [{ ...each, tensor: layer.bias, terms: second }] : [];
        return [{ ...each, tensor: layer.kernel, ...kernel }, ...bias];
      });
      return { launches: [launch('trainSample', site, records, tallies)], parts };
    },
  };
}
