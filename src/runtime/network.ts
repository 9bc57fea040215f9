// Runs a graph's forward pass, one image at a time.

import { sizeOf } from '../engine/core/shape.js';
import { channelMoments } from '../engine/data/normalization.js';
import { lowered, poolBeforeRelu, withoutNoise } from '../engine/graph/fusion.js';
import type { Graph } from '../engine/graph/graph.js';
import { lengthOf, type Value } from '../engine/graph/op.js';
import { valuesOf } from '../engine/graph/weights.js';
import { flatWeights, type SavedModel } from '../engine/model/trained-model.js';
import type { Kernel } from './kernel.js';
import { KERNELS } from './kernels.js';

/** Returns a function from pixels [images, height, width, channels] to logits [images, classes]. */
export function networkOf(given: Graph, model: SavedModel): (pixels: Uint8Array) => Float32Array {
  const graph = poolBeforeRelu(lowered(withoutNoise(given)));
  const weights = flatWeights(graph.tensors, model.tensors);
  const buffers = new Map<number, Float32Array>();
  const bufferOf = (value: Value): Float32Array => {
    const buffer = buffers.get(value.id) ?? new Float32Array(lengthOf(value));
    buffers.set(value.id, buffer);
    return buffer;
  };
  const steps = graph.nodes.map((node) => {
    const kernel = KERNELS[node.op as keyof typeof KERNELS] as Kernel;
    return kernel(node, {
      inputs: node.inputs.map(bufferOf),
      output: bufferOf(node.outputs[0]),
      weightsOf: (tensor) => valuesOf(tensor, weights),
    });
  });
  const [input, output] = [graph.input, graph.output].map(bufferOf);
  if (output.length !== model.classes.length) throw new Error('its layers do not give one output for each class');
  const moments = channelMoments(model.normalization, model.channels);
  const size = sizeOf(model);

  return (pixels) => {
    const logits = new Float32Array((pixels.length / size) * output.length);
    for (let image = 0; image * size < pixels.length; image++) {
      for (let i = 0; i < size; i++) {
        const { mean, std } = moments[i % moments.length];
        input[i] = (pixels[image * size + i] / 255 - mean) / std;
      }
      for (const step of steps) step();
      logits.set(output, image * output.length);
    }
    return logits;
  };
}
