// Chooses between the fused and the layer-by-layer path, once for all ranks, and finds its PTX.

import { messageOf } from '../../core/errors.js';
import type { Graph } from '../../graph/graph.js';
import type { ResolvedOptions } from '../../recipe/options.js';
import { unavailable } from '../backend.js';
import { capabilityText, type Gpu } from '../nvidia/devices.js';
import { type FusedLayout, fusedLayout } from './fused/layout.js';
import { fusedSource } from './fused/path.js';
import { largestShare } from './layered/path.js';
import { fusedPtx, GENERAL_PROGRAMS, OLDEST_CAPABILITY, type Programs, shippedPtx } from './programs.js';
import { overlapping, requestedVariants, requireOverlap, type Variants } from './variants.js';

export interface Kernels extends Programs {
  /** Absent on the layer-by-layer path. */
  fused?: FusedLayout;
  variants: Variants;
}

interface Needs {
  precision: ResolvedOptions['precision'];
  /** The most samples that a rank takes in a step. */
  share: number;
  /** Worker hooks need the input and the logits in device memory, which the fused path never writes. */
  hasHooks?: boolean;
  gpus: readonly Gpu[];
  driverVersion: string;
}

export function chooseKernels(graph: Graph, needs: Needs): Kernels & { warnings?: string[] } {
  const { precision, share, gpus, driverVersion } = needs;
  const oldest = gpus.reduce((a, b) => (b.capability < a.capability ? b : a));
  const requireCapability = (needed: number, cause: string, remedy: string): void => {
    if (oldest.capability >= needed) return;
    const found = `${oldest.name} has compute capability ${capabilityText(oldest.capability)}`;
    throw unavailable(`${cause}. ${found}, and ${capabilityText(needed)} is needed. ${remedy}`);
  };
  requireCapability(OLDEST_CAPABILITY, 'the GPU is too old', "Use `backend: 'native'`.");
  const bf16 = precision === 'bf16';
  if (bf16)
    requireCapability(GENERAL_PROGRAMS.bf16.capability, 'the GPU does not support bf16', 'Leave out `precision`.');

  const variants = requestedVariants();
  const overlap = variants.includes('overlap');
  if (overlap) requireOverlap(oldest.capability, driverVersion);
  const programsOf = (ptx: Programs['ptx']): Kernels => ({
    ptx: Object.fromEntries(Object.entries(ptx).map(([name, text]) => [name, overlap ? overlapping(text) : text])),
    overlap,
    variants,
  });
  const update = shippedPtx('update');
  const layout = bf16 || needs.hasHooks ? undefined : fusedLayout(graph);
  const warnings: string[] = [];
  try {
    const fits = layout && gpus.every(({ sharedBytes }) => layout.sharedBytes <= sharedBytes);
    const fused = fits && fusedPtx(fusedSource(layout), oldest.capability, driverVersion);
    if (fused) return { ...programsOf({ update, fused }), fused: layout };
  } catch (error) {
    const remedy = 'MNIST_TRAIN_NVRTC=none skips the attempt.';
    warnings.push(`NVRTC cannot compile the model, so it runs on slower kernels. ${remedy}\n${messageOf(error)}`);
  }
  if (share > largestShare(graph)) {
    const limit = `A worker can take ${largestShare(graph)} samples of this model`;
    throw unavailable(`the batch is too large. ${limit}; use a smaller \`batchSize\`.`);
  }
  return {
    ...programsOf({ update, layers: shippedPtx('layers'), ...(bf16 && { bf16: shippedPtx('bf16') }) }),
    warnings,
  };
}
