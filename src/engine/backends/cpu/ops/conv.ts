// Chooses among the convolution kernels. docs/cpu.md says when each is the fastest.

import { soleReader } from '../../../graph/fusion.js';
import type { Graph, GraphNode } from '../../../graph/graph.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import { convShapes } from '../../../graph/ops/conv.js';
import { isDilated, isPadded, ONE_PIXEL, windowPositions } from '../../../graph/window.js';
import type { BufferView } from '../buffer-view.js';
import type { Heap } from '../heap.js';
import type { Geometry } from '../kernels.generated.js';
import { SLACK } from '../kernels.generated.js';
import { stateOf, withStatistics } from './batch-norm.js';
import type { CpuContext, CpuKernels, Pass } from './context.js';
import { sumsOf } from './context.js';

type ConvNode = GraphNode<'conv' | 'convGradient'>;

/** With fewer channels or pixels, Winograd's transforms cost more than they save. */
const WINOGRAD_MINIMUM = { channels: 8, side: 3 };

/** Only the unpooled Winograd kernels handle padding themselves. */
export function needsExplicitPadding(node: ConvNode): boolean {
  return node.pool !== undefined || !suitsWinograd(node);
}

/**
 * Whether to fuse a max-pool, so that the gradient visits only the maxima. The pool's windows must not overlap. That beats
 * Winograd's 3 x 3 only if a ReLU follows, and zeroes half of those too.
 */
export function suitsSparseGradient(conv: GraphNode<'conv'>, pool: GraphNode<'maxPool'>, { nodes }: Graph): boolean {
  const { height, width, strideY, strideX } = pool.window;
  if (strideY < height || strideX < width || isDilated(conv.window)) return false;
  if (readsGreyImage(conv)) return !isPadded(pool.window);
  return !suitsWinograd(conv) || conv.window.width > 3 || soleReader(pool, nodes)?.op === 'activation';
}

export const conv: CpuKernels['conv'] = (node, { inputs: [input], outputs: [output, winners] }, context) => {
  const { heap, capacity, memo, weightsOf } = context;
  const { kernels } = heap;
  const { g, pool } = geometriesOf(node, heap);
  const bias = node.bias ? weightsOf(node.bias) : heap.allocate(g.outChannels);
  const kernel = weightsOf(node.kernel);
  if (readsGreyImage(node)) {
    return ({ samples }) => kernels.convolveImage({ g, pool, samples, input, kernel, bias, output, winners });
  }
  const transformed = suitsWinograd(node) && winogradKernel(node, g, context).transformed;
  const unpooled = node.pool ? memo.get(['unpooled', g.outSize], () => heap.allocate(capacity * g.outSize)) : output;
  const affine = inputAffine(node, context);
  const after = ({ samples }: Pass): void => {
    if (transformed) kernels.convolveWinograd({ g, samples, input, affine, transformed, bias, output: unpooled });
    else kernels.convolve({ g, samples, input, kernel, bias, output: unpooled });
    if (node.pool) kernels.maxPool({ g: pool, samples, input: unpooled, output, winners });
  };
  return node.normalization ? withStatistics(node.normalization, node.inputs[0], input, context, { after }) : after;
};

export const convGradient: CpuKernels['convGradient'] = (
  node,
  { inputs: [input, gradient, winners], outputs: [result] },
  context,
) => {
  const { heap } = context;
  const { kernels } = heap;
  const { g, pool } = geometriesOf(node, heap);
  if (readsGreyImage(node) && !result) {
    return (pass) => {
      const sums = sumsOf(node.kernel, pass) as BufferView;
      kernels.imageKernelGradient({ g, pool, samples: pass.samples, input, gradient, winners, sums });
    };
  }
  // After a pool the gradient is so sparse that lists of its nonzero entries beat Winograd.
  if (!node.pool && suitsWinograd(node)) {
    const derived = winogradKernel(node, g, context);
    if (result) derived.flipped ??= heap.allocate(g.planes * (g.inChannels * g.outChannels + SLACK));
    const { flipped } = derived;
    const affine = inputAffine(node, context);
    return (pass) =>
      kernels.winogradGradients({
        g,
        samples: pass.samples,
        input,
        affine,
        gradient,
        flipped,
        sums: sumsOf(node.kernel, pass),
        result,
      });
  }
  const flipped = result && flippedKernel(node, g, context);
  return (pass) => {
    const { samples } = pass;
    const sums = sumsOf(node.kernel, pass);
    if (winners) return kernels.pooledGradients({ g, pool, samples, input, gradient, winners, flipped, sums, result });
    if (sums) kernels.kernelGradient({ g, samples, input, gradient, sums });
    if (result) kernels.inputGradient({ g, samples, gradient, flipped, result });
  };
};

export const depthwiseConv: CpuKernels['depthwiseConv'] = (
  node,
  { inputs: [input], outputs: [output] },
  { heap, weightsOf },
) => {
  const g = heap.geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  const [kernel, bias] = [weightsOf(node.kernel), node.bias && weightsOf(node.bias)];
  return ({ samples }) => heap.kernels.depthwiseConvolve({ g, samples, input, kernel, bias, output });
};

export const depthwiseGradient: CpuKernels['depthwiseGradient'] = (
  node,
  { inputs: [input, gradient], outputs: [result] },
  { heap, weightsOf },
) => {
  const g = heap.geometry(imageOf(node.inputs[0]), imageOf(node.inputs[1]), node.window);
  const kernel = weightsOf(node.kernel);
  return (pass) => {
    const [{ samples }, sums] = [pass, sumsOf(node.kernel, pass)];
    if (sums) heap.kernels.depthwiseKernelGradient({ g, samples, input, gradient, sums });
    if (result) heap.kernels.depthwiseInputGradient({ g, samples, gradient, kernel, result });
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

function inputAffine({ normalization, inputs }: ConvNode, context: CpuContext): BufferView | undefined {
  return normalization && stateOf(normalization, inputs[0], context).affine;
}

function readsGreyImage(node: ConvNode): boolean {
  const { input, output } = convShapes(node);
  const { strideY, strideX } = node.window;
  return input.channels * strideY * strideX === 1 && output.height * output.width > 1 && !isDilated(node.window);
}

export function suitsWinograd(node: ConvNode): boolean {
  const { input, output } = convShapes(node);
  const { height, width, strideY, strideX } = node.window;
  const fits = height === width && [3, 5].includes(width) && strideY === 1 && strideX === 1 && !isDilated(node.window);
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
      transformed: heap.allocate(g.planes * (g.inChannels * g.outChannels + SLACK)),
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
