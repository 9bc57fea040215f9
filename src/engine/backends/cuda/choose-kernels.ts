// Chooses between the fused and the layer-by-layer path, once for all ranks, and finds its PTX.
import type { Plan } from '../../model/plan.js';
import type { Recipe } from '../../recipe/recipe.js';
import { unavailable } from '../backend.js';
import { capabilityText, type Gpu } from '../nvidia/devices.js';
import { type FusedLayout, fusedLayout } from './fused/layout.js';
import { fusedSource } from './fused/source.js';
import { largestShare } from './layered/path.js';
import { fusedPtx, GENERAL_PROGRAMS, OLDEST_CAPABILITY, type ProgramName, shippedPtx } from './programs.js';

export interface Kernels {
  ptx: Partial<Record<ProgramName, string>>;
  /** Absent on the layer-by-layer path. */
  fused?: FusedLayout;
}

interface Needs {
  precision: Recipe['precision'];
  /** The most samples that a rank takes in a step. */
  share: number;
  gpus: readonly Gpu[];
  driverVersion: string;
}

export function chooseKernels(plan: Plan, { precision, share, gpus, driverVersion }: Needs): Kernels {
  const oldest = gpus.reduce((a, b) => (b.capability < a.capability ? b : a));
  const requireCapability = (needed: number, cause: string, remedy: string): void => {
    if (oldest.capability >= needed) return;
    const found = `${oldest.name} has compute capability ${capabilityText(oldest.capability)}`;
    throw unavailable(`${cause}. ${found}, and ${capabilityText(needed)} is needed. ${remedy}`);
  };
  requireCapability(OLDEST_CAPABILITY, 'the GPU is too old', 'Use --backend wasm.');
  const bf16 = precision === 'bf16';
  if (bf16) requireCapability(GENERAL_PROGRAMS.bf16.capability, 'the GPU has no bf16', 'Leave out --precision.');

  const update = shippedPtx('update');
  const layout = bf16 ? undefined : fusedLayout(plan);
  if (layout && gpus.every(({ sharedBytes }) => layout.sharedBytes <= sharedBytes)) {
    const fused = fusedPtx(fusedSource(layout), oldest.capability, driverVersion);
    if (fused) return { ptx: { update, fused }, fused: layout };
  }
  if (share > largestShare(plan)) {
    const limit = `A worker can take ${largestShare(plan)} samples of this model`;
    throw unavailable(`the batch is too large. ${limit}; use a smaller --batch-size.`);
  }
  return { ptx: { update, layers: shippedPtx('layers'), bf16: bf16 ? shippedPtx('bf16') : undefined } };
}
