import { ACTIVATIONS, type ActivationLayer, type DropoutLayer, type PoolLayer, sizeOf } from '../../../model/plan.js';
import { FLOAT } from '../heap.js';
import type { Operation, Pass, Site } from './operation.js';

export function activation(layer: ActivationLayer, { heap: { kernels }, input, output }: Site): Operation {
  const kind = ACTIVATIONS.indexOf(layer.activation);
  const size = sizeOf(layer.input);
  return {
    forward: ({ count }) => kernels.activate(kind, input.values, output.values, count * size),
    backward: ({ count }) =>
      kernels.activateBackward(kind, input.values, output.values, output.gradient, input.gradient, count * size),
  };
}

export function dropout(layer: DropoutLayer, { heap: { kernels }, input, output }: Site): Operation {
  const size = sizeOf(layer.input);
  const mask = (from: number, to: number, { count, training }: Pass): void => {
    if (!training) kernels.copyRows(from, 0, to, 0, 1, count * size);
    for (let sample = 0; training && sample < count; sample++) {
      const at = sample * size * FLOAT;
      kernels.dropOut(from + at, to + at, size, training.keyOf(layer.purpose, sample), layer.rate);
    }
  };
  return {
    forward: (pass) => mask(input.values, output.values, pass),
    backward: (pass) => mask(output.gradient, input.gradient, pass),
  };
}

export function pooling(layer: PoolLayer, { heap, capacity, input, output }: Site): Operation {
  const { kernels } = heap;
  const geometry = heap.geometry(layer.input, layer.output, layer.window);
  const [inBytes, outBytes] = [sizeOf(layer.input) * FLOAT, sizeOf(layer.output) * FLOAT];
  const winners = layer.type === 'maxPool' ? heap.allocate(capacity * sizeOf(layer.output)) : 0;
  return {
    forward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = input.values + sample * inBytes;
        const to = output.values + sample * outBytes;
        if (winners) kernels.maxPool(geometry, from, to, winners + sample * outBytes);
        else kernels.averagePool(geometry, from, to);
      }
    },
    backward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = output.gradient + sample * outBytes;
        const to = input.gradient + sample * inBytes;
        if (winners) kernels.maxPoolBackward(geometry, from, winners + sample * outBytes, to);
        else kernels.averagePoolBackward(geometry, from, to);
      }
    },
  };
}
