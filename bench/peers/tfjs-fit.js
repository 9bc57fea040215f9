// Trains lenet with tfjs-node's model.fit, without augmentation, and prints one line of JSON.
//   node bench/peers/tfjs-fit.js --samples 60000 --epochs 1 --seed 42
// The recipe is mnist-train's, except that tfjs has Adam but not AdamW, so there is no weight decay.
import { parseArgs } from 'node:util';
import { source } from '../../scripts/source.js';

const { loadAddon } = await source('engine/backends/tensorflow/addon.ts');
const { addonPath, PACKAGE } = await source('engine/backends/tensorflow/installation.ts');
const { supplyRemovedUtilities } = await source('engine/backends/tensorflow/node-compatibility.ts');
const { loadMnist } = await source('engine/data/mnist.ts');
const { BUILT_IN_MODELS } = await source('engine/model/built-in.ts');
const { ADAM } = await source('engine/recipe/optimizers.ts');
const { learningRateAt } = await source('engine/recipe/recipe.ts');

const BATCH_SIZE = 128;
const LABEL_SMOOTHING = 0.1;

const flag = (value) => ({ type: 'string', default: value });
const { values } = parseArgs({
  options: { samples: flag('60000'), 'valid-samples': flag('10000'), epochs: flag('1'), seed: flag('42') },
});
const [samples, epochs, seed] = [values.samples, values.epochs, values.seed].map(Number);

// The same thread pool and GPU settings as the tensorflow backend's. tfjs's own kernels and gradients stay as they are.
loadAddon(addonPath());
supplyRemovedUtilities();
const tf = (await import(PACKAGE)).default;
tf.enableProdMode();

function lenet() {
  const start = (layer) => ({ kernelInitializer: tf.initializers.glorotUniform({ seed: 4 * seed + layer }) });
  // ReLU and max-pool commute, and pooling first is the faster order.
  const pool = () => [tf.layers.maxPooling2d({ poolSize: 2 }), tf.layers.reLU()];
  const model = tf.sequential({
    layers: [
      tf.layers.conv2d({ inputShape: [28, 28, 1], filters: 16, kernelSize: 5, ...start(1) }),
      ...pool(),
      tf.layers.conv2d({ filters: 32, kernelSize: 5, ...start(2) }),
      ...pool(),
      tf.layers.flatten(),
      tf.layers.dense({ units: 128, activation: 'relu', ...start(3) }),
      tf.layers.dense({ units: 10, ...start(4) }),
    ],
  });
  const optimizer = tf.train.adam(0, ADAM.beta1, ADAM.beta2, ADAM.epsilon);
  model.compile({ optimizer, loss: (targets, logits) => tf.losses.softmaxCrossEntropy(targets, logits) });
  return model;
}

function tensorsOf({ pixels, labels }, count, { mean, std }) {
  const images = Float32Array.from(pixels.subarray(0, count * 784), (pixel) => (pixel / 255 - mean) / std);
  const hot = tf.oneHot(Int32Array.from(labels.subarray(0, count)), 10).toFloat();
  return [tf.tensor4d(images, [count, 28, 28, 1]), hot.mul(1 - LABEL_SMOOTHING).add(LABEL_SMOOTHING / 10)];
}

async function fit(model, images, targets, epochs) {
  const plannedSteps = epochs * Math.ceil(images.shape[0] / BATCH_SIZE);
  const recipe = { schedule: 'linear', peakLearningRate: BUILT_IN_MODELS.lenet.learningRate, plannedSteps };
  let steps = 0;
  const onBatchBegin = () => {
    model.optimizer.learningRate = learningRateAt(recipe, ++steps);
  };
  const callbacks = { onBatchBegin };
  await model.fit(images, targets, { batchSize: BATCH_SIZE, epochs, verbose: 0, yieldEvery: 'never', callbacks });
  return steps;
}

const { splits, normalization } = await loadMnist();
const [images, targets] = tensorsOf(splits.train, samples, normalization);
const warmUp = Math.min(samples, 10 * BATCH_SIZE);
await fit(lenet(), images.slice(0, warmUp), targets.slice(0, warmUp), 1);

const model = lenet();
const started = performance.now();
const steps = await fit(model, images, targets, epochs);
const trainSeconds = (performance.now() - started) / 1000;

const labels = splits.valid.labels.subarray(0, Number(values['valid-samples']));
const [validImages] = tensorsOf(splits.valid, labels.length, normalization);
const predicted = model.predict(validImages, { batchSize: 500 }).argMax(1).dataSync();
const validAccuracy = predicted.filter((label, image) => label === labels[image]).length / labels.length;
console.log(JSON.stringify({ trainSeconds, steps, validAccuracy }));
