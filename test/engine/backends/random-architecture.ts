// Draws small random models from all the layers that the graph of operations supports.
import { draw, uniform } from '#src/engine/core/random.js';
import { tf } from '../model/tfjs.js';

export class Dice {
  #rolls = 0;

  constructor(private readonly seed: number) {}

  real(low = 0, high = 1) {
    return low + (high - low) * uniform(draw(0, this.seed), this.#rolls++);
  }

  integer(low: number, high: number) {
    return Math.floor(this.real(low, high + 1));
  }

  chance(probability: number) {
    return this.real() < probability;
  }

  pick<Choice>(...choices: Choice[]) {
    return choices[this.integer(0, choices.length - 1)];
  }
}

export function randomArchitecture(dice: Dice, { height, width, channels }, classes: number) {
  const image = [height, width, channels];
  const inputShape = dice.pick(image, image, channels === 1 ? [height, width] : image, [height * width * channels]);
  const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape })] });
  let sides = image;
  const add = (layer) => {
    model.add(layer);
    sides = model.outputs[0].shape.slice(1);
  };
  const activation = () => dice.pick('relu', 'relu', 'gelu', 'tanh', 'sigmoid', 'linear');
  const weighted = () => ({ activation: activation(), useBias: dice.chance(0.7), trainable: dice.chance(0.85) });
  const window = (largest: number) => {
    const padding = dice.pick('valid', 'same');
    const size = [0, 1].map((axis) => dice.integer(1, padding === 'same' ? largest : Math.min(largest, sides[axis])));
    return { size, padding, strides: [dice.pick(1, 1, 2, 3), dice.pick(1, 1, 2, 3)] };
  };
  const pool = (kind: string) => () => {
    const { size, padding, strides } = window(3);
    return tf.layers[kind]({ poolSize: size, padding, strides: dice.pick(size, strides) });
  };
  const convolution = () => {
    const { size, ...geometry } = window(5);
    return tf.layers.conv2d({
      filters: dice.pick(1, 2, 3, 5, 7, 8, 9, 17),
      kernelSize: size,
      ...geometry,
      ...weighted(),
    });
  };
  const reshape = () =>
    tf.layers.reshape({ targetShape: dice.pick(sides.toReversed(), [sides[1], sides[0], sides[2]]) });
  const dense = () => tf.layers.dense({ units: dice.integer(1, 19), ...weighted() });
  const anywhere = [
    dense,
    () => tf.layers.dropout({ rate: dice.pick(0, 0.1, 0.25, 0.5) }),
    () => dice.pick(tf.layers.reLU(), tf.layers.activation({ activation: activation() })),
    () =>
      tf.layers.batchNormalization({
        ...{ center: dice.chance(0.8), scale: dice.chance(0.8), trainable: dice.chance(0.8) },
        ...{ momentum: dice.real(0.5, 0.99), epsilon: dice.pick(1e-3, 1e-2) },
      }),
  ];
  const onImages = [
    convolution,
    convolution,
    pool('maxPooling2d'),
    pool('maxPooling2d'),
    pool('averagePooling2d'),
    reshape,
  ];

  if (inputShape.length < 3) add(tf.layers.reshape({ targetShape: sides }));
  if (dice.chance(0.7)) add(convolution());
  for (let left = dice.integer(1, 5); left > 0; left--) add(dice.pick(...onImages, ...anywhere)());
  add(dice.chance(0.25) ? tf.layers.globalAveragePooling2d({}) : tf.layers.flatten());
  for (let left = dice.integer(0, 3); left > 0; left--) add(dice.pick(dense, ...anywhere)());
  add(tf.layers.dense({ units: classes, useBias: dice.chance(0.7), activation: dice.pick('linear', 'softmax') }));

  return withRandomWeights(dice, model);
}

/** Convolutions of enough channels for Winograd's transform, and for several vectors on every target. */
export function wideArchitecture(dice: Dice, { height, width, channels }, classes: number) {
  const filters = () => dice.pick(8, 9, 16, 23, 32, 40, 67);
  const first = tf.layers.conv2d({
    filters: filters(),
    kernelSize: 3,
    padding: 'same',
    activation: 'tanh',
  });
  const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape: [height, width, channels] }), first] });
  for (let left = dice.integer(1, 2); left > 0; left--) {
    const kernelSize = dice.pick(3, 5);
    const padding = Math.min(...model.outputs[0].shape.slice(1, 3)) < kernelSize ? 'same' : dice.pick('valid', 'same');
    model.add(tf.layers.conv2d({ filters: filters(), kernelSize, padding, trainable: dice.chance(0.85) }));
    if (dice.chance(0.3)) model.add(tf.layers.batchNormalization());
    model.add(tf.layers.activation({ activation: dice.pick('relu', 'gelu') }));
    if (dice.chance(0.5)) model.add(tf.layers.maxPooling2d({ poolSize: 2, padding: 'same' }));
  }
  model.add(tf.layers.flatten());
  model.add(tf.layers.dense({ units: dice.pick(7, 32, 110), activation: 'relu' }));
  model.add(tf.layers.dense({ units: classes }));
  return withRandomWeights(dice, model);
}

/** Tensors that feed several layers and are joined again, and layers that are used twice. */
export function graphArchitecture(dice: Dice, { height, width, channels }, classes: number) {
  const { layers } = tf;
  const activation = () => dice.pick('relu', 'gelu', 'tanh', 'linear');
  const conv = (filters: number, strides = 1) =>
    layers.conv2d({
      filters,
      strides,
      kernelSize: dice.pick(1, 2, 3, 3),
      padding: 'same',
      activation: activation(),
      trainable: dice.chance(0.85),
    });
  const keepingShape = (node) =>
    dice.pick(
      () => conv(node.shape[3]),
      () => layers.dense({ units: node.shape[3], activation: activation() }),
      () => layers.batchNormalization({ momentum: 0.8, trainable: dice.chance(0.8) }),
      () => layers.averagePooling2d({ poolSize: 3, strides: 1, padding: 'same' }),
      () => layers.maxPooling2d({ poolSize: 2, strides: 1, padding: 'same' }),
      () => layers.reLU(),
    )();
  const branch = (node) => {
    const result = keepingShape(node).apply(node);
    return dice.chance(0.25) ? layers.dropout({ rate: 0.2 }).apply(result) : result;
  };
  const margins = () => [dice.integer(0, 2), dice.integer(0, 2)];
  const blocks = [
    (node) => layers.add().apply([node, branch(branch(node))]),
    (node) => layers.add().apply([branch(node), node, dice.pick(node, branch(node))]),
    (node) => layers.concatenate().apply([conv(dice.integer(1, 9)).apply(node), node, branch(node)]),
    (node) => layers.concatenate({ axis: dice.pick(1, 2, 3) }).apply([branch(node), node]),
    (node) => layers.zeroPadding2d({ padding: [margins(), margins()] }).apply(node),
    (node) => layers.add().apply([conv(9, 2).apply(branch(node)), conv(9, 2).apply(node)]),
    (node) => {
      const shared = keepingShape(node);
      return shared.apply(layers.add().apply([shared.apply(node), node]));
    },
  ];

  const image = tf.input({ shape: [height, width, channels] });
  let node = dice.chance(0.6) ? conv(dice.pick(2, 5, 8, 17)).apply(image) : image;
  for (let left = dice.integer(1, 3); left > 0; left--) node = dice.pick(...blocks)(node);
  const [average, maximum] = [layers.globalAveragePooling2d({}).apply(node), layers.globalMaxPooling2d({}).apply(node)];
  const features = dice.pick(average, maximum, layers.concatenate().apply([maximum, average]));
  return withRandomWeights(
    dice,
    tf.model({ inputs: image, outputs: layers.dense({ units: classes }).apply(features) }),
  );
}

export function withRandomWeights(dice: Dice, model) {
  // Biases, gammas and moving statistics are randomized too, since a fault could hide behind a 0 or a 1.
  for (const weight of model.weights) {
    const { shape, size } = weight.read();
    const reach = shape.length > 1 ? Math.sqrt((3 * shape.at(-1)) / size) : 0.4;
    const centre = Number(/gamma|variance/.test(weight.originalName));
    const values = Array.from({ length: size }, () => centre + dice.real(-reach, reach));
    weight.write(tf.tensor(values, shape));
  }
  return model;
}
