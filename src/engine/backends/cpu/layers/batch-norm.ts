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
  const moving = [site.weightsOf(layer.mean), site.weightsOf(layer.variance)];
  const measured = [heap.allocate(channels), heap.allocate(channels)];
  const reported = [site.sumsOf(layer.mean), site.sumsOf(layer.variance)];
  const scratch = heap.allocate(4 * channels);
  const [gainSums, offsetSums] = [heap.allocate(channels), heap.allocate(channels)];
  const measures = (pass: Pass): boolean => pass.training !== undefined && layer.mean.role === 'statistic';
  const addSums = (tensor: TensorSpec | undefined, sums: number): void => {
    if (site.sumsOf(tensor)) kernels.add(site.sumsOf(tensor), sums, channels);
  };

  return {
    forward(pass) {
      const rows = pass.count * height * width;
      const [mean, variance] = measures(pass) ? measured : moving;
      if (measures(pass)) {
        kernels.measureBatch(input.values, rows, channels, mean, variance, scratch);
        const share = pass.training?.share ?? 1;
        measured.forEach((address, i) => {
          heap.floats(reported[i], channels).set(heap.floats(address, channels).map((value) => value * share));
        });
      }
      kernels.batchNormalize(input.values, output.values, rows, channels, mean, variance, gain, offset, layer.epsilon);
    },
    backward(pass) {
      const batch = [input.values, output.gradient, input.gradient, pass.count * height * width, channels];
      const statistics = [...(measures(pass) ? measured : moving), gain, layer.epsilon, Number(measures(pass))];
      kernels.batchNormBackward(...batch, ...statistics, gainSums, offsetSums, scratch);
      addSums(layer.gain, gainSums);
      addSums(layer.offset, offsetSums);
    },
  };
}
