// A small residual network: a functional model, in which a tensor feeds two layers.
//   mnist-train --model examples/models/residual.ts
import type * as tfjs from '@tensorflow/tfjs';
import type { ModelContext } from 'mnist-train';

type Node = tfjs.SymbolicTensor;

export default function residual({ tf, inputShape, classes }: ModelContext<typeof tfjs>): tfjs.LayersModel {
  const through = (input: Node, ...layers: tfjs.layers.Layer[]): Node =>
    layers.reduce((node, layer) => layer.apply(node) as Node, input);
  const convolution = (filters: number, strides = 1) => [
    tf.layers.conv2d({ filters, kernelSize: 3, strides, padding: 'same', useBias: false }),
    tf.layers.batchNormalization({ momentum: 0.9 }),
  ];
  const stage = (input: Node, filters: number): Node => {
    const halved = through(input, ...convolution(filters, 2), tf.layers.reLU());
    const branch = through(halved, ...convolution(filters), tf.layers.reLU(), ...convolution(filters));
    return through(tf.layers.add().apply([halved, branch]) as Node, tf.layers.reLU());
  };

  const image = tf.input({ shape: inputShape });
  const features = stage(stage(image, 16), 32);
  const logits = through(features, tf.layers.globalAveragePooling2d({}), tf.layers.dense({ units: classes }));
  return tf.model({ inputs: image, outputs: logits });
}
