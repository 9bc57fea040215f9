// TensorFlow's own kernels, with their gradients, for what tfjs builds out of many slow ones.
import type { GradSaveFunc, Tensor } from '@tensorflow/tfjs';
import { execute, tf } from './runtime.js';

// tfjs's gradient of ReLU takes eight operations over the whole activation, two of them filled from JavaScript.
tf.unregisterGradient('Relu');
tf.registerGradient({
  kernelName: 'Relu',
  outputsToSave: [true],
  gradFunc: (slope, [output]) => ({ x: () => execute('ReluGrad', [slope as Tensor, output]) }),
});

// A thresholded ReLU needs this one, which tfjs lacks.
tf.registerGradient({ ...tf.getGradient('GreaterEqual'), kernelName: 'Greater' });

/** Along the last axis. A broadcast addition is several times slower. */
export function addBias(input: Tensor, bias: Tensor): Tensor {
  return tf.customGrad(() => ({
    value: execute('BiasAdd', [input, bias]),
    gradFunc: (slope: Tensor) => [slope.clone(), execute('BiasAddGrad', [slope])],
  }))(input, bias);
}

export interface Moments {
  mean: Tensor;
  variance: Tensor;
}

/**
 * Normalizes [samples, ..., channels] by its own mean and biased variance, which `report` gets too. TensorFlow's fused
 * kernel adds all rows in one float32 sum on a CPU, which costs MNIST's even background three digits.
 */
export function normalizeBatch(
  input: Tensor,
  gain: Tensor,
  offset: Tensor,
  epsilon: number,
  report: (moments: Moments) => void,
): Tensor {
  const rows = input.size / gain.size;
  const sumRows = (values: Tensor) => values.sum(0).reshape([-1, gain.size]).sum(0);
  const shift = (values: Tensor, by: Tensor) => execute('BiasAdd', [values, by]);
  const gradFunc = (slope: Tensor, [centred, inverseDeviation, scale]: Tensor[]) => {
    const offsetSlope = sumRows(slope);
    const gainSlope = sumRows(slope.mul(centred)).mul(inverseDeviation);
    const throughMoments = shift(centred.mul(gainSlope.mul(inverseDeviation).div(rows)), offsetSlope.div(rows));
    return [slope.sub(throughMoments).mul(scale), gainSlope, offsetSlope];
  };
  return tf.customGrad((...args) => {
    const mean = sumRows(input).div(rows);
    const centred = shift(input, mean.neg());
    const variance = sumRows(centred.square()).div(rows);
    const inverseDeviation = variance.add(epsilon).rsqrt();
    const scale = gain.mul(inverseDeviation);
    report({ mean, variance });
    (args.at(-1) as GradSaveFunc)([centred, inverseDeviation, scale]);
    return { value: shift(centred.mul(scale), offset), gradFunc };
  })(input, gain, offset);
}
