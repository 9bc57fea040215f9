import type { BatchNormLayer, TensorSpec } from '../../../model/plan.js';
import type { Operation, Pass, Site } from './operation.js';

/** A model with batch statistics makes one pass a step, over the whole share of its worker. */
export function batchNorm(layer: BatchNormLayer, site: Site): Operation {
  const { heap, input, output } = site;
  const { kernels } = heap;
  const { height, width, channels } = layer.input;
  const weightsOr = (tensor: TensorSpec | undefined, value: number): number => {
    if (tensor) return site.weightsOf(tensor);
    const address = heap.allocate(channels);
    heap.floats(address, channels).fill(value);
    return address;
  };
  const [gain, offset] = [weightsOr(layer.gain, 1), weightsOr(layer.offset, 0)];
  const moving = { mean: site.weightsOf(layer.mean), variance: site.weightsOf(layer.variance) };
  const measured = { mean: heap.allocate(channels), variance: heap.allocate(channels) };
  const scratch = heap.allocate(4 * channels);
  const sums = { gainGradient: heap.allocate(channels), offsetGradient: heap.allocate(channels) };
  const measures = (pass: Pass): boolean => pass.training !== undefined && layer.mean.role === 'statistic';
  const batchOf = (pass: Pass) => ({
    input: input.values,
    rows: pass.count * height * width,
    channels,
    ...(measures(pass) ? measured : moving),
    gain,
    epsilon: layer.epsilon,
    scratch,
  });
  const addSums = (tensor: TensorSpec | undefined, addend: number): void => {
    if (site.sumsOf(tensor)) kernels.add({ sums: site.sumsOf(tensor), addend, count: channels });
  };
  const report = (statistic: 'mean' | 'variance', share = 1): void => {
    const weighted = heap.floats(measured[statistic], channels).map((value) => value * share);
    heap.floats(site.sumsOf(layer[statistic]), channels).set(weighted);
  };

  return {
    forward(pass) {
      if (measures(pass)) {
        kernels.measureBatch(batchOf(pass));
        report('mean', pass.training?.share);
        report('variance', pass.training?.share);
      }
      kernels.batchNormalize({ ...batchOf(pass), output: output.values, offset });
    },
    backward(pass) {
      const gradients = { gradient: output.gradient, result: input.gradient, ...sums };
      kernels.batchNormBackward({ ...batchOf(pass), ...gradients, ownStatistics: Number(measures(pass)) });
      addSums(layer.gain, sums.gainGradient);
      addSums(layer.offset, sums.offsetGradient);
    },
  };
}
