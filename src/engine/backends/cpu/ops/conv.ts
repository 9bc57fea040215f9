// Chooses among the convolution kernels. docs/cpu.md says when each is the fastest.

import type { GraphNode } from '../../../graph/graph.js';
import { lengthOf } from '../../../graph/op.js';
import { convShapes } from '../../../graph/ops/conv.js';
import { ONE_PIXEL, windowPositions } from '../../../graph/window.js';
import type { BufferView } from '../buffer-view.js';
import type { Heap } from '../heap.js';
import type { Geometry } from '../kernels.generated.js';
import { PLANES } from '../kernels.generated.js';
import type { CpuContext, CpuKernels } from './context.js';
import { sumsOf } from './context.js';

type ConvNode = GraphNode<'conv' | 'convGradient'>;

/** With fewer channels or pixels, Winograd's transforms cost more than they save. */
const WINOGRAD_MINIMUM = { channels: 8, side: 3 };

/** A dense layer with fewer outputs gains too little from skipping zero inputs. */
const WIDE = 32;

/** Only the unpooled Winograd kernels handle padding themselves. */
export function needsExplicitPadding(node: ConvNode): boolean {
  return node.pool !== undefined || !suitsWinograd(node);
}

export const conv: CpuKernels['conv'] = (node, { inputs: [input], outputs: [output, winners] }, context) => {
  const { heap, capacity, memo, weightsOf } = context;
  const { kernels } = heap;
  const { g, pool } = geometriesOf(node, heap);
  const bias = node.bias ? weightsOf(node.bias) : heap.allocate(g.outChannels);
  if (suitsWinograd(node)) {
    const { transformed } = winogradKernel(node, g, context);
    const unpooled = node.pool ? memo.get(['unpooled', g.outSize], () => heap.allocate(capacity * g.outSize)) : output;
    return ({ samples }) => {
      kernels.convolveWinograd({ g, samples, input, transformed, bias, output: unpooled });
      if (node.pool) kernels.maxPool({ g: pool, samples, input: unpooled, output, winners });
    };
  }
  const kernel = weightsOf(node.kernel);
  const convolve = g.inChannels * g.strideY * g.strideX === 1 ? kernels.convolveImage : kernels.convolveSparse;
  return ({ samples }) => convolve({ g, pool, samples, input, kernel, bias, output, winners });
};

export const convGradient: CpuKernels['convGradient'] = (
  node,
  { inputs: [input, gradient, winners], outputs: [result] },
  context,
) => {
  const { heap } = context;
  const { kernels } = heap;
  const { g, pool } = geometriesOf(node, heap);
  // After a pool the gradient is so sparse that lists of its nonzero entries beat Winograd.
  if (!node.pool && suitsWinograd(node)) {
    const derived = winogradKernel(node, g, context);
    if (result) derived.flipped ??= heap.allocate(PLANES * g.inChannels * g.outChannels);
    const { flipped } = derived;
    return (pass) =>
      kernels.winogradGradients({
        g,
        samples: pass.samples,
        input,
        gradient,
        flipped,
        sums: sumsOf(node.kernel, pass),
        result,
      });
  }
  const flipped = result && flippedKernel(node, g, context);
  const isWideDense = g.inSize === g.taps && g.outChannels >= WIDE;
  return (pass) => {
    const { samples } = pass;
    const sums = sumsOf(node.kernel, pass);
    if (winners) return kernels.pooledGradients({ g, pool, samples, input, gradient, winners, flipped, sums, result });
    if (sums && isWideDense)
      kernels.denseGradient({ samples, inputs: g.taps, outputs: g.outSize, input, gradient, sums });
    else if (sums) kernels.kernelGradient({ g, samples, input, gradient, sums });
    if (result) kernels.inputGradient({ g, samples, gradient, flipped, result });
  };
};

export const biasGradient: CpuKernels['biasGradient'] = ({ bias, inputs: [value] }, { inputs: [matrix] }, { heap }) => {
  const rowsEach = lengthOf(value) / bias.size;
  return (pass) =>
    heap.kernels.addRows({
      rows: pass.samples * rowsEach,
      width: bias.size,
      matrix,
      sums: sumsOf(bias, pass) as BufferView,
    });
};

function suitsWinograd(node: ConvNode): boolean {
  const { input, output } = convShapes(node);
  const { height, width, strideY, strideX } = node.window;
  const fits = height === width && [3, 5].includes(width) && strideY === 1 && strideX === 1;
  const isDeep = Math.min(input.channels, output.channels) >= WINOGRAD_MINIMUM.channels;
  return fits && isDeep && Math.min(output.height, output.width) >= WINOGRAD_MINIMUM.side;
}

/** The geometries of the convolution and of its pool. Rows and columns that the pool never reads are not computed. */
function geometriesOf(node: ConvNode, heap: Heap): Record<'g' | 'pool', Geometry> {
  const { input, output } = convShapes(node);
  const { pool = ONE_PIXEL } = node;
  const [height, width] = windowPositions([output.height, output.width], pool);
  const read = {
    height: Math.min(output.height, (height - 1) * pool.strideY + pool.height - pool.padTop),
    width: Math.min(output.width, (width - 1) * pool.strideX + pool.width - pool.padLeft),
    channels: output.channels,
  };
  return { g: heap.geometry(input, read, node.window), pool: heap.geometry(read, { ...output, height, width }, pool) };
}

/** The transformed kernel. A gradient node that needs it transposed too sets `flipped`. */
function winogradKernel({ kernel }: ConvNode, g: Geometry, { heap, memo, weightsOf, whenWeightsChange }: CpuContext) {
  return memo.get(['winograd', kernel.name], () => {
    const derived: { transformed: BufferView; flipped?: BufferView } = {
      transformed: heap.allocate(PLANES * g.inChannels * g.outChannels),
    };
    whenWeightsChange(() => heap.kernels.winogradKernel({ g, kernel: weightsOf(kernel), ...derived }));
    return derived;
  });
}

function flippedKernel(
  { kernel }: ConvNode,
  g: Geometry,
  { heap, memo, weightsOf, whenWeightsChange }: CpuContext,
): BufferView {
  return memo.get(['flipped', kernel.name], () => {
    const flipped = heap.allocate(kernel.size);
    whenWeightsChange(() => heap.kernels.flipKernel({ g, kernel: weightsOf(kernel), flipped }));
    return flipped;
  });
}
