import { source } from './source.js';

const { builtInTopology } = await source('engine/model/built-in.ts');
const { buildGraph } = await source('engine/model/build-graph.ts');
const { fusedLayout } = await source('engine/backends/cuda/fused/layout.ts');
const { fusedSource } = await source('engine/backends/cuda/fused/path.ts');
const { GENERAL_PROGRAMS, OLDEST_CAPABILITY } = await source('engine/backends/cuda/programs.ts');

/** The NVRTC version that builds the shipped PTX. Every driver for CUDA 12 or later can load its output. */
export const SHIPPING_NVRTC = '12.0';

/** The programs whose PTX is in the package, by file name. */
export function shippedPrograms() {
  const mnist = { height: 28, width: 28, channels: 1 };
  const layout = fusedLayout(buildGraph(builtInTopology('lenet', mnist, 10), mnist));
  return { ...GENERAL_PROGRAMS, lenet: { source: fusedSource(layout), capability: OLDEST_CAPABILITY } };
}
