// Prints the SHA-256 of the final weights of a few short trainings, on the backend given. A script, so that any Node can run it.
import { createHash } from 'node:crypto';
import { train } from 'mnist-train';

function smooth({ tf, inputShape, classes }) {
  const layers = [
    tf.layers.conv2d({ inputShape, filters: 6, kernelSize: 3, strides: 2, padding: 'same', activation: 'gelu' }),
    tf.layers.averagePooling2d({ poolSize: 2 }),
    tf.layers.flatten(),
    tf.layers.dropout({ rate: 0.3 }),
    tf.layers.dense({ units: 21, activation: 'tanh' }),
    tf.layers.dense({ units: classes }),
  ];
  return tf.sequential({ layers });
}

const JOBS = {
  lenet: { model: 'lenet', batchSize: 80, limitTrain: 300 },
  'lenet with sgd': { model: 'lenet', batchSize: 80, limitTrain: 300, optimizer: 'sgd', schedule: 'cosine' },
  deep: { model: 'deep', batchSize: 20, limitTrain: 25 },
  'gelu, tanh and dropout': { model: smooth, batchSize: 80, limitTrain: 300 },
};

const hashes = {};
for (const [name, job] of Object.entries(JOBS)) {
  for (const numWorkers of [1, 3]) {
    const { model } = await train({
      ...job,
      backend: process.argv[2],
      numWorkers,
      epochs: 2,
      augment: true,
      limitValid: 0,
    });
    const hash = createHash('sha256');
    for (const { values } of Object.values(model.tensors)) hash.update(values);
    hashes[`${name}, on ${numWorkers}`] = hash.digest('hex');
  }
}
console.log(JSON.stringify(hashes, null, 2));
