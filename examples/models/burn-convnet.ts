// The architecture of Burn's MNIST example. It runs on every backend.
//   mnist-train --model examples/models/burn-convnet.ts
import type * as tfjs from '@tensorflow/tfjs';
import type { ModelContext } from 'mnist-train';

export default function burnConvnet({ tf, inputShape, classes }: ModelContext<typeof tfjs>): tfjs.LayersModel {
  const convolution = () => [
    tf.layers.conv2d({ filters: 64, kernelSize: 3 }),
    // With tfjs's default momentum of 0.99, the moving statistics lag far behind in a short run.
    tf.layers.batchNormalization({ momentum: 0.9, epsilon: 1e-5 }),
    tf.layers.reLU(),
    tf.layers.maxPooling2d({ poolSize: 2 }),
  ];
  const hidden = () => [tf.layers.dense({ units: 128, activation: 'gelu' }), tf.layers.dropout({ rate: 0.25 })];
  return tf.sequential({
    layers: [
      tf.layers.inputLayer({ inputShape }),
      ...convolution(),
      ...convolution(),
      tf.layers.flatten(),
      ...hidden(),
      ...hidden(),
      tf.layers.dense({ units: classes }),
    ],
  });
}
