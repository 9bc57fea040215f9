// Draws small models from the layers that random-architecture.ts leaves out.
import { tf } from '../model/tfjs.js';
import { type Dice, withRandomWeights } from './random-architecture.js';

const ACTIVATIONS =
  'relu relu6 elu selu sigmoid hardSigmoid tanh softplus softsign swish mish gelu gelu_new linear'.split(' ');

export function mixedArchitecture(dice: Dice, { height, width, channels }, classes: number) {
  const { layers, constraints, regularizers } = tf;
  const through = (node, ...stack) => stack.reduce((value, layer) => layer.apply(value), node);
  const sometimes = (make) => (dice.chance(0.25) ? make() : undefined);
  const penalty = () => sometimes(() => regularizers.l1l2({ l1: dice.pick(0, 0.01), l2: dice.pick(0, 0.02) }));
  const limit = () =>
    sometimes(() =>
      dice.pick(
        constraints.maxNorm({ maxValue: 0.5 }),
        constraints.unitNorm({ axis: 1 }),
        constraints.minMaxNorm({ minValue: 0.6, maxValue: 0.8, rate: 0.5 }),
        constraints.nonNeg(),
      ),
    );
  const filters = () => dice.pick(1, 3, 4, 8, 9, 17);
  const weighted = () => ({
    ...{ activation: dice.pick(...ACTIVATIONS), useBias: dice.chance(0.7), trainable: dice.chance(0.85) },
    biasRegularizer: penalty(),
  });
  const kernel = () => ({ ...weighted(), kernelRegularizer: penalty(), kernelConstraint: limit() });
  const window = (node, dilation = 1) => {
    const kernelSize = dice.pick([3, 3], [3, 3], [dice.integer(1, 5), dice.integer(1, 5)]);
    const fits = kernelSize.every((size, axis) => (size - 1) * dilation < node.shape[axis + 1]);
    const strides = dilation > 1 ? 1 : dice.pick(1, 1, 2);
    return { kernelSize, strides, padding: fits ? dice.pick('valid', 'same') : 'same', dilationRate: dilation };
  };
  const isSmall = (node) => node.shape[1] * node.shape[2] < 60;
  const pointwise = () =>
    dice.pick(
      () => layers.activation({ activation: dice.pick(...ACTIVATIONS, 'softmax', 'logSoftmax') }),
      () => layers.reLU({ maxValue: dice.pick(6, 0.8) }),
      () => layers.leakyReLU({ alpha: dice.real(0, 0.5) }),
      () => layers.prelu({ sharedAxes: dice.pick(undefined, [1]), alphaRegularizer: penalty() }),
      () => dice.pick(layers.elu(), layers.thresholdedReLU({ theta: 0.2 }), layers.softmax({ axis: -1 })),
      () => layers.layerNormalization({ axis: dice.pick(-1, 1, [1, 2]), epsilon: 0.01, center: dice.chance(0.8) }),
      () => layers.batchNormalization({ axis: dice.pick(-1, 1), epsilon: 0.01, momentum: 0.8 }),
      () =>
        dice.pick(
          layers.gaussianNoise({ stddev: 0.2 }),
          layers.gaussianDropout({ rate: 0.1 }),
          layers.alphaDropout({ rate: 0.2 }),
        ),
    )();
  const merge = () => dice.pick(layers.add, layers.multiply, layers.average, layers.maximum, layers.minimum)();
  const onImages = [
    (x) =>
      layers
        .depthwiseConv2d({
          ...window(x),
          ...weighted(),
          depthMultiplier: dice.pick(1, 1, 2),
          depthwiseConstraint: limit(),
        })
        .apply(x),
    (x) =>
      through(
        x,
        layers.depthwiseConv2d({ ...window(x), useBias: false }),
        layers.batchNormalization({ epsilon: 0.01 }),
        layers.reLU({ maxValue: 6 }),
      ),
    (x) =>
      layers
        .separableConv2d({
          ...window(x, dice.pick(1, 2)),
          ...weighted(),
          filters: filters(),
          depthMultiplier: dice.pick(1, 3),
          pointwiseRegularizer: penalty(),
        })
        .apply(x),
    (x) => layers.conv2d({ ...window(x, dice.pick(2, 3)), ...kernel(), filters: filters() }).apply(x),
    (x) =>
      layers
        .conv2dTranspose({
          ...window(x),
          strides: isSmall(x) ? dice.pick(1, 2, 3) : 1,
          ...kernel(),
          filters: filters(),
        })
        .apply(x),
    (x) =>
      layers
        .upSampling2d({
          size: isSmall(x) ? [2, dice.integer(1, 3)] : [1, 2],
          interpolation: dice.pick('nearest', 'bilinear'),
        })
        .apply(x),
    (x) =>
      layers
        .cropping2D({ cropping: [1, 2].map((axis) => [Number(x.shape[axis] > 2), Number(x.shape[axis] > 4)]) })
        .apply(x),
    (x) => layers.permute({ dims: dice.pick([2, 1, 3], [3, 1, 2], [1, 3, 2], [3, 2, 1]) }).apply(x),
    (x) => layers.dropout({ rate: 0.3, noiseShape: [null, 1, 1, null] }).apply(x),
    (x) => through(x, pointwise(), pointwise()),
    // Squeeze-and-excitation, and gates of pixels.
    (x) =>
      merge().apply([
        x,
        through(x, layers.globalAveragePooling2d({}), layers.dense({ units: x.shape[3], activation: 'sigmoid' })),
      ]),
    (x) => merge().apply([layers.dense({ units: 1 }).apply(x), x, layers.dense({ units: x.shape[3] }).apply(x)]),
  ];
  const onSequences = [
    (x) =>
      layers
        .conv1d({
          filters: filters(),
          kernelSize: dice.integer(1, 4),
          padding: 'same',
          ...dice.pick({ strides: 2 }, { dilationRate: 2 }),
          ...kernel(),
        })
        .apply(x),
    (x) =>
      dice
        .pick(
          layers.maxPooling1d,
          layers.averagePooling1d,
        )({ poolSize: Math.min(2, x.shape[1]) })
        .apply(x),
    (x) => through(x, layers.spatialDropout1d({ rate: 0.3 }), pointwise()),
    (x) => through(x, layers.permute({ dims: [2, 1] }), layers.dense({ units: filters(), ...kernel() })),
    (x) =>
      layers
        .concatenate({ axis: 1 })
        .apply([x, through(x, layers.globalAveragePooling1d(), layers.repeatVector({ n: 2 }))]),
    // Attention.
    (x) => {
      const [queries, keys, values] = [5, 5, filters()].map((units) => layers.dense({ units }).apply(x));
      const scores = layers.dot({ axes: [2, 2], normalize: dice.chance(0.5) }).apply([queries, keys]);
      return layers.dot({ axes: [2, 1] }).apply([layers.softmax({ axis: -1 }).apply(scores), values]);
    },
  ];

  const image = tf.input({ shape: [height, width, channels] });
  let node = dice.chance(0.8) ? layers.conv2d({ filters: filters(), kernelSize: 2 }).apply(image) : image;
  for (let left = dice.integer(2, 3); left > 0; left--) node = dice.pick(...onImages)(node);
  node = layers.reshape({ targetShape: [node.shape[1], node.shape[2] * node.shape[3]] }).apply(node);
  for (let left = dice.integer(0, 2); left > 0; left--) node = dice.pick(...onSequences)(node);
  const logits = through(node, layers.flatten(), layers.dense({ units: classes }));
  return withRandomWeights(dice, tf.model({ inputs: image, outputs: logits }));
}
