import type { GraphNode } from '../../../graph/graph.js';
import { imageOf } from '../../../graph/op.js';
import type { TensorSpec } from '../../../graph/weights.js';
import type { BufferView } from '../buffer-view.js';
import type { CpuContext, CpuKernels, Pass } from './context.js';
import { sumsOf } from './context.js';

type NormNode = GraphNode<'batchNorm' | 'batchNormGradient'>;

export const batchNorm: CpuKernels['batchNorm'] = (node, { inputs: [input], outputs: [output] }, context) => {
  const { kernels } = context.heap;
  const argumentsFor = commonArguments(node, context);
  return (pass) => {
    const args = { ...argumentsFor(pass), input };
    if (args.isMeasured) {
      kernels.measureBatch(args);
      for (const statistic of ['mean', 'variance'] as const) {
        const weighted = args[statistic].floats().map((value) => value * (pass.training?.share ?? 1));
        sumsOf(node[statistic], pass)?.floats().set(weighted);
      }
    }
    kernels.batchNormalize({ ...args, output });
  };
};

export const batchNormGradient: CpuKernels['batchNormGradient'] = (
  node,
  { inputs: [input, gradient], outputs: [result] },
  context,
) => {
  const argumentsFor = commonArguments(node, context);
  return (pass) => {
    const sums = { gammaSums: sumsOf(node.gamma, pass), betaSums: sumsOf(node.beta, pass) };
    context.heap.kernels.batchNormBackward({ ...argumentsFor(pass), ...sums, input, gradient, result });
  };
};

function commonArguments(node: NormNode, { heap, memo, weightsOf }: CpuContext) {
  const { height, width, channels } = imageOf(node.inputs[0]);
  const weightsOr = (tensor: TensorSpec | undefined, value: number): BufferView => {
    if (tensor) return weightsOf(tensor);
    const buffer = heap.allocate(channels);
    buffer.floats().fill(value);
    return buffer;
  };
  const fixed = {
    channels,
    rectifies: Number(node.activation === 'relu'),
    epsilon: node.epsilon,
    gamma: weightsOr(node.gamma, 1),
    beta: weightsOr(node.beta, 0),
  };
  const moving = { mean: weightsOf(node.mean), variance: weightsOf(node.variance) };
  const measured = memo.get(['statistics', node.mean.name, node.inputs[0].id], () => ({
    mean: heap.allocate(channels),
    variance: heap.allocate(channels),
  }));
  return (pass: Pass) => {
    const isMeasured = Number(pass.training !== undefined && node.mean.role === 'statistic');
    return { ...fixed, ...(isMeasured ? measured : moving), isMeasured, rows: pass.samples * height * width };
  };
}
