// The launches of layers-depthwise.cuh.

import type { Value } from '../../../graph/op.js';
import { imageOf, lengthOf } from '../../../graph/op.js';
import { isTrained } from '../../../graph/weights.js';
import { ELEMENT_THREADS } from '../kernels.generated.js';
import { type Grid, type Launch, launchOf } from '../launch.js';
import { Columns } from './columns.js';
import type { CudaKernels, LayerContext } from './context.js';
import { addressOf, geometry } from './context.js';

export const depthwiseConv: CudaKernels['depthwiseConv'] = (node, { inputs: [input], outputs: [out] }, context) => {
  const g = geometry(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  const [kernel, bias] = [addressOf(node.kernel, context), addressOf(node.bias, context)];
  return [launchOf('depthwiseConvolve', { g, in: input, kernel, bias, out }, gridFor(node.outputs[0], context))];
};

export const depthwiseGradient: CudaKernels['depthwiseGradient'] = (
  node,
  { inputs: [values, gradient], outputs: [to] },
  context,
) => {
  const [input, output] = node.inputs.map(imageOf);
  const g = geometry(input, output, node.window);
  const grid = gridFor(node.inputs[0], context);
  const launches: Launch[] = [];
  if (isTrained(node.kernel)) {
    const columns = new Columns({ ...output, channels: node.kernel.size }, context);
    const parts = columns.sumsFor([node.kernel]);
    launches.push(columns.launch('depthwiseKernelGradient', grid.variant, { g, in: values, gradient, parts }));
  }
  if (to)
    launches.push(
      launchOf('depthwiseInputGradient', { g, gradient, kernel: addressOf(node.kernel, context), to }, grid),
    );
  return launches;
};

/** A thread for every four channels of `result`, or for each if they do not divide by four. */
function gridFor(result: Value, { capacity }: LayerContext): Grid & { variant: string } {
  const width = imageOf(result).channels % 4 === 0 ? 4 : 1;
  const threads = (capacity * lengthOf(result)) / width;
  return { program: 'layers', variant: String(width), blocks: [Math.ceil(threads / ELEMENT_THREADS)] };
}
