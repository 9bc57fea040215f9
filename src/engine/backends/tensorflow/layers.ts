// Replaces the forward pass of layers that tfjs runs slowly, non-reproducibly, or not at all in training.
import type { LayerVariable, Tensor, Tensor4D } from '@tensorflow/tfjs';
import { product } from '../../core/math.js';
import { isDilated, type LiveLayer } from '../../model/user/layers-model.js';
import type { Noise } from './noise.js';
import { addBias, normalizeBatch } from './operations.js';
import { tf } from './runtime.js';

/** What layers need of the training pass that is under way. */
export interface Pass {
  noise: Noise;
  /** Reports the batch's value of a moving statistic. */
  measured(statistic: LayerVariable, value: Tensor): void;
}

/** The members of tfjs's layers that are used here. A given layer has only some of them. */
interface Members {
  kernel: LayerVariable;
  depthwiseKernel?: LayerVariable;
  bias: LayerVariable | null;
  activation: { apply(input: Tensor): Tensor; getClassName(): string };
  strides: [number, number];
  padding: 'valid' | 'same';
  dataFormat: string;
  dilationRate?: number | number[];
  axis: number;
  epsilon: number;
  gamma?: LayerVariable;
  beta?: LayerVariable;
  movingMean: LayerVariable;
  movingVariance: LayerVariable;
  rate: number;
  stddev: number;
  noiseShape?: (number | null)[];
  getNoiseShape(input: Tensor): number[] | null | undefined;
  dropoutFunc?(input: Tensor, rate: number): Tensor | undefined;
}

/** `pass` is absent in inference. */
type Forward = (layer: Members, input: Tensor, pass: Pass | undefined) => Tensor;

const dropout: Forward = (layer, input, pass) =>
  pass?.noise.dropout(input, layer.rate, maskShape(layer, input), layer.noiseShape?.[0] === 1) ?? input.clone();

const FORWARDS: Record<string, Forward> = {
  Conv2D: convolution,
  BatchNormalization: batchNormalization,
  GlobalMaxPooling2D: globalMaximum,
  Dropout: dropout,
  SpatialDropout1D: dropout,
  AlphaDropout: ({ rate }, input, pass) => pass?.noise.alphaDropout(input, rate) ?? input.clone(),
  GaussianNoise: ({ stddev }, input, pass) =>
    pass ? tf.add(input, pass.noise.normal(input.shape, 0, stddev)) : input.clone(),
  GaussianDropout: ({ rate }, input, pass) =>
    pass && rate < 1 ? tf.mul(input, pass.noise.normal(input.shape, 1, Math.sqrt(rate / (1 - rate)))) : input.clone(),
};

/** A frozen batch normalization uses its moving statistics in training too, as in Keras. */
export function adaptLayer(live: LiveLayer, keepsStatistics: boolean, currentPass: () => Pass | undefined): void {
  const layer = live as unknown as Members;
  const className = live.getClassName();
  if (isDilated(live)) spreadKernel(layer);
  if ('dropoutFunc' in layer) layer.dropoutFunc = (ones, rate) => currentPass()?.noise.dropout(ones, rate);
  if (!Object.hasOwn(FORWARDS, className)) return;
  live.call = (inputs) =>
    tf.tidy(() => FORWARDS[className](layer, [inputs].flat()[0], keepsStatistics ? undefined : currentPass()));
}

/**
 * A bias and a ReLU commute with max-pooling, and have fewer values to process after it. So when a convolution feeds
 * only such a pool, they are moved after the pool.
 */
export function poolEarly(live: LiveLayer): void {
  const layer = live as unknown as Members;
  const pool = live.outboundNodes.length === 1 ? live.outboundNodes[0].outboundLayer : undefined;
  if (live.getClassName() !== 'Conv2D' || pool?.getClassName() !== 'MaxPooling2D') return;
  const plain = (one: LiveLayer) => one.inboundNodes.length === 1 && Reflect.get(one, 'dataFormat') === 'channelsLast';
  if (!plain(live) || !plain(pool) || !['relu', 'linear'].includes(layer.activation.getClassName())) return;
  const [{ bias, activation }, maxima] = [layer, pool.call.bind(pool)];
  Object.assign(layer, { bias: null, activation: { apply: (sums: Tensor) => sums } });
  pool.call = (inputs, options) =>
    tf.tidy(() => {
      const pooled = maxima(inputs, options) as Tensor;
      return activation.apply(bias ? addBias(pooled, bias.read()) : pooled);
    });
}

/**
 * tfjs's fused convolution always computes its input's gradient. For the images, that is unneeded and the most
 * expensive.
 */
function convolution({ kernel, bias, strides, padding, dataFormat, activation }: Members, input: Tensor): Tensor {
  const channelsFirst = dataFormat === 'channelsFirst';
  const image = channelsFirst ? tf.transpose(input, [0, 2, 3, 1]) : input;
  const sums = tf.conv2d(image as Tensor4D, kernel.read() as Tensor4D, strides, padding);
  const biased = bias ? addBias(sums, bias.read()) : sums;
  return activation.apply(channelsFirst ? tf.transpose(biased, [0, 3, 1, 2]) : biased);
}

/** tfjs gives the whole gradient to each of several equal maxima, where a pool gives it to the first. */
function globalMaximum({ dataFormat }: Members, input: Tensor): Tensor {
  const image = (dataFormat === 'channelsFirst' ? tf.transpose(input, [0, 2, 3, 1]) : input) as Tensor4D;
  const [samples, height, width, channels] = image.shape;
  return tf.maxPool(image, [height, width], 1, 'valid').reshape([samples, channels]);
}

/** tfjs has no gradient for a dilated convolution, which equals a plain one whose kernel has zeros between its taps. */
function spreadKernel(layer: Members): void {
  const kernel = layer.depthwiseKernel ?? layer.kernel;
  const given = [layer.dilationRate ?? 1].flat();
  const rates = kernel.shape.slice(0, -2).map((_, axis) => given[axis] ?? given[0]);
  const compact = kernel.read();
  layer.dilationRate = rates.map(() => 1);
  kernel.read = () => rates.reduce(spreadAxis, compact);
}

function spreadAxis(kernel: Tensor, rate: number, axis: number): Tensor {
  const { shape } = kernel;
  const [before, taps, after] = [product(shape.slice(0, axis)), shape[axis], product(shape.slice(axis + 1))];
  const gaps = tf.zeros([before, taps, (rate - 1) * after]);
  const spread = tf.concat([kernel.reshape([before, taps, after]), gaps], 2).reshape([before, -1]);
  const length = (taps - 1) * rate + 1;
  return spread.slice([0, 0], [before, length * after]).reshape(shape.with(axis, length));
}

/** The moving statistics are not written here: they are first averaged over the workers. */
function batchNormalization(layer: Members, input: Tensor, pass: Pass | undefined): Tensor {
  const { epsilon, movingMean, movingVariance } = layer;
  const axis = (layer.axis + input.rank) % input.rank;
  const channels = input.shape[axis];
  const [gamma, beta] = [layer.gamma?.read() ?? tf.ones([channels]), layer.beta?.read() ?? tf.zeros([channels])];
  if (!pass) {
    const scale = tf.mul(gamma, tf.rsqrt(tf.add(movingVariance.read(), epsilon)));
    const shape = input.shape.map((side, other) => (other === axis ? side : 1));
    const centred = tf.sub(input, movingMean.read().reshape(shape));
    return tf.add(tf.mul(centred, scale.reshape(shape)), beta.reshape(shape));
  }
  const last = input.rank - 1;
  const swapped = [...input.shape.keys()].with(axis, last).with(last, axis);
  const swap = (tensor: Tensor) => (axis === last ? tensor : tf.transpose(tensor, swapped));
  const normalized = normalizeBatch(swap(input), gamma, beta, epsilon, ({ mean, variance }) => {
    pass.measured(movingMean, mean);
    pass.measured(movingVariance, variance);
  });
  return swap(normalized);
}

/** A batch size in `noiseShape` cannot apply to a worker's share, so only the value 1 is honoured on that axis. */
function maskShape(layer: Members, input: Tensor): number[] {
  const shape = layer.getNoiseShape(input) ?? input.shape;
  return shape.with(0, layer.noiseShape?.[0] === 1 ? 1 : input.shape[0]);
}
