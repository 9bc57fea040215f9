// The fused path: one block for each sample, and one kernel for the whole model.

import { inputSection } from '../../../core/profiler.js';
import { isDense } from '../../../graph/ops/conv.js';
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
    training({ arena, capacity, feed, weights }, batchStats) {
      const records = arena.zeros(capacity * recordLength);
      const each = { stride: recordLength, count: 'one a sample' } as const;
      const parts = stages.flatMap(({ stage: { layer }, constants }): GradientParts[] => {
        const [first, second] = [advance(records, constants.record), advance(records, constants.biasRecord)];
        const kernel = isDense(layer) ? { factors: first, terms: second } : { terms: first };
        const bias = layer.bias ? [{ ...each, tensor: layer.bias, terms: second }] : [];
        return [{ ...each, tensor: layer.kernel, ...kernel }, ...bias];
      });
      const launch = launchOf('trainSample', { feed, weights, records, batchStats }, gridFor(capacity));
      const layers = new Set([stages[0], stages[stages.length - 1]].map(({ stage }) => stage.layer.label));
      const section = `${inputSection(feed.augmentPurpose !== 0)}, ${[...layers].join(' to ')} forward and backward`;
      return { launches: inSection(section, [launch]), parts };
    },
  };
}

/** The CUDA C++ that instantiates the fused templates for one model. It contains no user-supplied names. */
export function fusedSource({ image, stages, zeros, scratch, recordLength }: FusedLayout): string {
  const nameOf = (index: number): string => (index < 0 ? 'Image' : `Stage${index + 1}`);
  const chain = stages.map(({ stage }, index) => {
    return `${isDense(stage.layer) ? 'Dense' : 'Conv'}<${nameOf(index - 1)}, ${nameOf(index)}>`;
  });
  return [
    '#include "fused-conv.cuh"',
    '#include "fused-dense.cuh"',
    struct('Layout', { zeros, scratch, recordLength }),
    struct('Image', { isImage: 1, ...image }),
    ...stages.map(({ stage, constants }, index) => {
      const rate = `float dropoutRate = ${Math.fround(stage.dropout?.rate ?? 0)}`;
      return struct(nameOf(index), { isImage: 0, ...constants }, rate);
    }),
    `using Logits = ${nameOf(stages.length - 1)};`,
    `using Model = Chain<${chain.join(', ')}>;`,
    '#include "fused-model.cuh"',
  ].join('\n');
}

function struct(name: string, integers: Record<string, number>, ...others: string[]): string {
  const members = [...Object.entries(integers).map(([key, value]) => `int ${key} = ${value}`), ...others];
  return [`struct ${name} {`, ...members.map((member) => `  static constexpr ${member};`), '};'].join('\n');
}
