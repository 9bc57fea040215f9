import type { BatchNormLayer, TensorSpec } from '../../../model/plan.js';
import type { Region } from '../region.js';
import { type Operation, type Pass, type Site, sumsOf } from './operation.js';

/** A model with batch statistics makes one pass a step, over the whole share of its worker. */
export function batchNorm(layer: BatchNormLayer, withRelu: boolean, site: Site): Operation {
  const { heap } = site;
  const { kernels } = heap;
  const { height, width, channels } = layer.input;
  const weightsOr = (tensor: TensorSpec | undefined, value: number): Region => {
    if (tensor) return site.weightsOf(tensor);
    const region = heap.allocate(channels);
    region.floats().fill(value);
    return region;
  };
  const fixed = {
    input: site.input.values,
    channels,
    rectifies: Number(withRelu),
    epsilon: layer.epsilon,
    gain: weightsOr(layer.gain, 1),
    offset: weightsOr(layer.offset, 0),
  };
  const moving = { mean: site.weightsOf(layer.mean), variance: site.weightsOf(layer.variance) };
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
      kernels.batchNormalize({ ...batchOf(pass), output: site.output.values });
    },
    backward(pass, gradient, result) {
      const sums = { gainSums: sumsOf(layer.gain, pass), offsetSums: sumsOf(layer.offset, pass) };
      kernels.batchNormBackward({ ...batchOf(pass), ...sums, gradient, result, isMeasured: Number(measures(pass)) });
    },
  };
}
