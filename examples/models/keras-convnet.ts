// The architecture of Keras's "Simple MNIST convnet" example. It runs on every backend.
//   mnist-train --model examples/models/keras-convnet.ts
import type * as tfjs from '@tensorflow/tfjs';
import type { ModelContext } from 'mnist-train';

export default function kerasConvnet({ tf, inputShape, classes }: ModelContext<typeof tfjs>): tfjs.LayersModel {
  return tf.sequential({
    layers: [
      tf.layers.conv2d({ inputShape, filters: 32, kernelSize: 3, activation: 'relu' }),
      tf.layers.maxPooling2d({ poolSize: 2 }),
      tf.layers.conv2d({ filters: 64, kernelSize: 3, activation: 'relu' }),
      tf.layers.maxPooling2d({ poolSize: 2 }),
      tf.layers.flatten(),
      tf.layers.dropout({ rate: 0.5 }),
      tf.layers.dense({ units: classes, activation: 'softmax' }),
    ],
  });
}
