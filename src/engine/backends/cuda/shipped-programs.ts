import { builtInTopology } from '../../model/built-in.js';
import { readPlan } from '../../model/read-plan.js';
import { fusedLayout } from './fused/layout.js';
import { fusedSource } from './fused/source.js';
import { GENERAL_PROGRAMS, OLDEST_CAPABILITY, type Program } from './programs.js';

/** The release that makes the shipped PTX. Every driver for CUDA 12 or later loads what it writes. */
export const SHIPPING_NVRTC = '12.0';

/** The programs whose PTX is in the package, by file name. */
export function shippedPrograms(): Record<string, Program> {
  const mnist = { height: 28, width: 28, channels: 1 };
  const plan = readPlan(builtInTopology('lenet', mnist, 10), mnist);
  const layout = 'layers' in plan ? fusedLayout(plan) : undefined;
  if (!layout) throw new Error('lenet does not fit the fused kernels');
  return { ...GENERAL_PROGRAMS, lenet: { source: fusedSource(layout), capability: OLDEST_CAPABILITY } };
}
