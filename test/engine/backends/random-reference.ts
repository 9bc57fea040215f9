// One step of a model in plain tfjs. tfjs's own layers run, except in the cases that are named here.
import { draw, Purpose, streamKey, uniform } from '#src/engine/core/random.js';
import { tf } from '../model/tfjs.js';

/** tfjs's dropout cannot be given a mask. */
function dropout(input, rate: number, key: number) {
  const size = input.size / input.shape[0];
  const kept = (_, i: number) => Number(uniform(draw(key, Math.floor(i / size)), i % size) >= Math.fround(rate));
  return input.mul(tf.tensor(Array.from({ length: input.size }, kept), input.shape)).div(1 - rate);
}

/** tfjs's gradient of an average counts padding, which its average does not. */
function averagePool(input, { poolSize, strides, padding }) {
  const sum = (values) => tf.depthwiseConv2d(values, tf.ones([...poolSize, input.shape[3], 1]), strides, padding);
  return sum(input).div(sum(tf.ones(input.shape)));
}

/** tfjs's layer cannot train without gamma or beta, and keeps updating its moving statistics when it is frozen. */
function batchNorm(input, layer, training: boolean, statistics) {
  const moving = { mean: layer.movingMean.read(), variance: layer.movingVariance.read() };
  const measures = training && layer.trainable;
  const { mean, variance } = measures ? tf.moments(input, [...input.shape.keys()].slice(0, -1)) : moving;
  if (measures) {
    const moved = (from, to) =>
      from
        .mul(layer.momentum)
        .add(to.mul(1 - layer.momentum))
        .dataSync();
    statistics[layer.movingMean.originalName] = moved(moving.mean, mean);
    statistics[layer.movingVariance.originalName] = moved(moving.variance, variance);
  }
  const normalized = input.sub(mean).div(variance.add(layer.epsilon).sqrt());
  return normalized.mul(layer.gamma?.read() ?? 1).add(layer.beta?.read() ?? 0);
}

/** tfjs gives the whole gradient to each of several equal maxima. */
function globalMaximum(input) {
  return tf.maxPool(input, input.shape.slice(1, 3), 1, 'valid').squeeze([1, 2]);
}

function logitsOf(model, images, seed?: number, statistics = {}) {
  const training = seed !== undefined;
  const dropouts = model.layers.filter((layer) => layer.getClassName() === 'Dropout');
  const run = (layer, inputs) => {
    const [input, type] = [inputs[0], layer.getClassName()];
    if (type === 'BatchNormalization') return batchNorm(input, layer, training, statistics);
    if (type === 'AveragePooling2D' && training) return averagePool(input, layer);
    if (type === 'GlobalMaxPooling2D') return globalMaximum(input);
    if (type !== 'Dropout' || !training) return layer.apply(inputs.length > 1 ? inputs : input);
    return dropout(input, layer.rate, streamKey(seed, Purpose.dropout + dropouts.indexOf(layer), 1));
  };
  const known = new Map([[model.inputs[0], images]]);
  const resultOf = (node) => {
    if (!known.has(node)) known.set(node, run(node.sourceLayer, node.inputs.map(resultOf)));
    return known.get(node);
  };
  const [{ sourceLayer: last, inputs: features }] = model.outputs;
  return resultOf(features[0])
    .matMul(last.kernel.read())
    .add(last.bias?.read() ?? 0);
}

/** The samples are rows 0, 1, ... of epoch 1. `gradients` has the trained weights, and `statistics` the moved ones. */
export function referenceStep(model, { pixels, labels }, { seed, labelSmoothing, normalization }) {
  const moments = normalization.byChannel ?? [normalization];
  return tf.tidy(() => {
    const inputs = Float32Array.from(pixels, (pixel: number, i) => {
      const { mean, std } = moments[i % moments.length];
      return (pixel / 255 - mean) / std;
    });
    const images = tf.tensor(inputs, [labels.length, ...model.inputs[0].shape.slice(1)]);
    const targets = tf.oneHot(Array.from(labels), model.outputs[0].shape[1]);
    const statistics = {};
    const loss = () =>
      tf.losses.softmaxCrossEntropy(targets, logitsOf(model, images, seed, statistics), undefined, labelSmoothing);
    const trained = model.trainableWeights;
    const { value, grads } = tf.variableGrads(
      loss,
      trained.map((weight) => weight.read()),
    );
    return {
      loss: value.dataSync()[0],
      gradients: Object.fromEntries(trained.map((weight) => [weight.originalName, grads[weight.name].dataSync()])),
      statistics,
      probabilities: logitsOf(model, images).softmax().dataSync(),
    };
  });
}
