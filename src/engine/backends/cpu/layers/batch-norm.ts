import type { BatchNormLayer, TensorSpec } from '../../../model/plan.js';
import type { BufferView } from '../buffer-view.js';
import { type BuildContext, type Operation, type Pass, sumsOf } from './operation.js';

/** A model with batch statistics makes one pass a step, over the whole share of its worker. */
export function batchNorm(layer: BatchNormLayer, withRelu: boolean, context: BuildContext): Operation {
  const { heap } = context;
  const { kernels } = heap;
  const { height, width, channels } = layer.input;
  const weightsOr = (tensor: TensorSpec | undefined, value: number): BufferView => {
    if (tensor) return context.weightsOf(tensor);
    const buffer = heap.allocate(channels);
    buffer.floats().fill(value);
    return buffer;
  };
  const fixed = {
    input: context.input.values,
    channels,
    rectifies: Number(withRelu),
    epsilon: layer.epsilon,
    gamma: weightsOr(layer.gamma, 1),
    beta: weightsOr(layer.beta, 0),
  };
  const moving = { mean: context.weightsOf(layer.mean), variance: context.weightsOf(layer.variance) };
  const measured = { mean: heap.allocate(channels), variance: heap.allocate(channels) };
  const measures = (pass: Pass): boolean => pass.training !== undefined && layer.mean.role === 'statistic';
  const batchOf = (pass: Pass) => ({
    ...fixed,
    ...(measures(pass) ? measured : moving),
    rows: pass.samples * height * width,
  });
  const report = (statistic: 'mean' | 'variance', pass: Pass): void => {
    const weighted = measured[statistic].floats().map((value) => value * (pass.training?.share ?? 1));
    sumsOf(layer[statistic], pass)?.floats().set(weighted);
  };

  return {
    forward(pass) {
      if (measures(pass)) {
        kernels.measureBatch(batchOf(pass));
        report('mean', pass);
        report('variance', pass);
      }
      kernels.batchNormalize({ ...batchOf(pass), output: context.output.values });
    },
    backward(pass, gradient, result) {
      const sums = { gammaSums: sumsOf(layer.gamma, pass), betaSums: sumsOf(layer.beta, pass) };
      kernels.batchNormBackward({ ...batchOf(pass), ...sums, gradient, result, isMeasured: Number(measures(pass)) });
    },
  };
}
