// TensorFlow's own kernels, with their gradients, for what tfjs builds out of many slow ones.
import type { Conv2DBackpropFilterAttrs, GradSaveFunc, Tensor, Tensor4D } from '@tensorflow/tfjs';
import { execute, tf } from './runtime.js';

// tfjs's gradient of ReLU takes eight operations over the whole activation, two of them filled from JavaScript.
tf.unregisterGradient('Relu');
tf.registerGradient({
  kernelName: 'Relu',
  outputsToSave: [true],
  gradFunc: (grad, [output]) => ({ x: () => execute('ReluGrad', [grad as Tensor, output]) }),
});

// A thresholded ReLU needs this one, which tfjs lacks.
tf.registerGradient({ ...tf.getGradient('GreaterEqual'), kernelName: 'Greater' });

// tfjs's gradients of these two do not sum over the axes that were broadcast.
for (const kernelName of ['Maximum', 'Minimum']) {
  const original = tf.getGradient(kernelName);
  tf.unregisterGradient(kernelName);
  tf.registerGradient({
    ...original,
    gradFunc(upstream, saved, attributes) {
      const { a, b } = original.gradFunc(upstream, saved, attributes);
      const summedTo = ({ shape }: Tensor, full: Tensor) =>
        full.sum(tf.backend_util.getReductionAxes(shape, full.shape)).reshape(shape);
      return { a: () => summedTo(saved[0], a()), b: () => summedTo(saved[1], b()) };
    },
  });
}

// For a strided 1×1 convolution of few channels, oneDNN's gradient of the filter writes past its workspace
// (https://github.com/uxlfoundation/oneDNN/issues/6035). It is the same gradient with the skipped pixels dropped first.
const filterGradient = tf.getKernel('Conv2DBackpropFilter', 'tensorflow');
tf.unregisterKernel(filterGradient.kernelName, filterGradient.backendName);
tf.registerKernel({
  ...filterGradient,
  kernelFunc: (call) => {
    const { filterShape, strides, pad, dataFormat } = call.attrs as unknown as Conv2DBackpropFilterAttrs;
    const isPointwise = filterShape[0] * filterShape[1] === 1 && typeof pad === 'string' && dataFormat === 'NHWC';
    if (!isPointwise || [strides].flat().every((stride) => stride === 1)) return filterGradient.kernelFunc(call);
    const x = tf.maxPool(call.inputs.x as Tensor4D, 1, strides, 'valid');
    const grad = filterGradient.kernelFunc({
      ...call,
      inputs: { ...call.inputs, x },
      attrs: { ...call.attrs, strides: 1 },
    });
    x.dispose();
    return grad;
  },
});

/** Along the last axis. A broadcast addition is several times slower. */
export function addBias(input: Tensor, bias: Tensor): Tensor {
  return tf.customGrad(() => ({
    value: execute('BiasAdd', [input, bias]),
    gradFunc: (grad: Tensor) => [grad.clone(), execute('BiasAddGrad', [grad])],
  }))(input, bias);
}

export interface Moments {
  mean: Tensor;
  variance: Tensor;
}

/**
 * Normalizes [samples, ..., channels] by its own mean and biased variance, which are also passed to `report`. On a CPU,
 * TensorFlow's fused kernel adds all rows in one float32 sum, which loses three digits on MNIST's uniform background.
 */
export function normalizeBatch(
  input: Tensor,
  gamma: Tensor,
  beta: Tensor,
  epsilon: number,
  report: (moments: Moments) => void,
): Tensor {
  const rows = input.size / gamma.size;
  const sumRows = (values: Tensor) => values.sum(0).reshape([-1, gamma.size]).sum(0);
  const shift = (values: Tensor, by: Tensor) => execute('BiasAdd', [values, by]);
  const gradFunc = (grad: Tensor, [centred, inverseDeviation, scale]: Tensor[]) => {
    const betaGrad = sumRows(grad);
    const gammaGrad = sumRows(grad.mul(centred)).mul(inverseDeviation);
    const throughMoments = shift(centred.mul(gammaGrad.mul(inverseDeviation).div(rows)), betaGrad.div(rows));
    return [grad.sub(throughMoments).mul(scale), gammaGrad, betaGrad];
  };
  return tf.customGrad((...args) => {
    const mean = sumRows(input).div(rows);
    const centred = shift(input, mean.neg());
    const variance = sumRows(centred.square()).div(rows);
    const inverseDeviation = variance.add(epsilon).rsqrt();
    const scale = gamma.mul(inverseDeviation);
    report({ mean, variance });
    (args.at(-1) as GradSaveFunc)([centred, inverseDeviation, scale]);
    return { value: shift(centred.mul(scale), beta), gradFunc };
  })(input, gamma, beta);
}
