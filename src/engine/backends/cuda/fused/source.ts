import type { FusedLayout } from './layout.js';

/** The CUDA C++ that instantiates the fused templates for one model. No name of the user's goes into it. */
export function fusedSource({ image, stages, zeros, scratch, recordLength }: FusedLayout): string {
  const nameOf = (index: number): string => (index < 0 ? 'Image' : `Stage${index + 1}`);
  const chain = stages.map(({ stage }, index) => {
    return `${stage.layer.type === 'conv' ? 'Conv' : 'Dense'}<${nameOf(index - 1)}, ${nameOf(index)}>`;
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
