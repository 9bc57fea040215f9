// The fused path: one block a sample, and one kernel for the whole model.

import { inputSection } from '../../../core/profiler.js';
import { inSection, launchOf } from '../launch.js';
import type { GradientParts, Path } from '../pass.js';
import { advance } from '../structs.js';
import type { FusedLayout } from './layout.js';

export function fusedPath({ stages, sharedBytes, recordLength }: FusedLayout): Path {
  const gridFor = (capacity: number) => ({ program: 'fused' as const, blocks: [capacity] as [number], sharedBytes });
  return {
    inferenceCapacity: 4096,
    inference({ arena, capacity, feed, weights }) {
      const logits = arena.floats(capacity * stages[stages.length - 1].constants.channels);
      return { launches: [launchOf('inferSample', { feed, weights, logits }, gridFor(capacity))], logits };
    },
    training({ arena, capacity, feed, weights }, tallies) {
      const records = arena.zeros(capacity * recordLength);
      const each = { stride: recordLength, count: 'one a sample' } as const;
      const parts = stages.flatMap(({ stage: { layer }, constants }): GradientParts[] => {
        const [first, second] = [advance(records, constants.record), advance(records, constants.biasRecord)];
        const kernel = layer.type === 'conv' ? { terms: first } : { factors: first, terms: second };
        const bias = layer.bias ? [{ ...each, tensor: layer.bias, terms: second }] : [];
        return [{ ...each, tensor: layer.kernel, ...kernel }, ...bias];
      });
      const launch = launchOf('trainSample', { feed, weights, records, tallies }, gridFor(capacity));
      const layers = new Set([stages[0], stages[stages.length - 1]].map(({ stage }) => stage.layer.name));
      const section = `${inputSection(feed.augmentPurpose !== 0)}, ${[...layers].join(' to ')} forward and backward`;
      return { launches: inSection(section, [launch]), parts };
    },
  };
}
