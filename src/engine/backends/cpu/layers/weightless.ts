import { type ActivationLayer, type AddLayer, type DropoutLayer, type PoolLayer, sizeOf } from '../../../model/plan.js';
import { Activation, FLOAT } from '../kernels.generated.js';
import type { Operation, Pass, Port, Site } from './operation.js';

export function activation(layer: ActivationLayer, { heap: { kernels }, input: from, output: to }: Site): Operation {
  const kind = Activation[layer.activation];
  const size = sizeOf(layer.input);
  const { values: input, gradient: result } = from;
  const { values: output, gradient } = to;
  return {
    forward: ({ count }) => kernels.activate({ kind, input, output, count: count * size }),
    backward: ({ count }) => kernels.activateBackward({ kind, input, output, gradient, result, count: count * size }),
  };
}

export function addition(layer: AddLayer, addend: Port, { heap, input, output }: Site): Operation {
  const size = sizeOf(layer.input);
  return {
    forward({ count }) {
      heap.copy(input.values, output.values, count * size);
      heap.kernels.add({ sums: output.values, addend: addend.values, count: count * size });
    },
    backward({ count }) {
      for (const { gradient } of [input, addend]) if (gradient) heap.copy(output.gradient, gradient, count * size);
    },
  };
}

export function dropout(layer: DropoutLayer, { heap: { kernels }, input, output }: Site): Operation {
  const size = sizeOf(layer.input);
  const mask = (from: number, to: number, { count, training }: Pass): void => {
    for (let sample = 0; training && sample < count; sample++) {
      const at = sample * size * FLOAT;
      const key = training.keyOf(layer.purpose, sample);
      kernels.dropOut({ input: from + at, output: to + at, count: size, key, rate: layer.rate });
    }
  };
  return {
    forward: (pass) => mask(input.values, output.values, pass),
    backward: (pass) => mask(output.gradient, input.gradient, pass),
  };
}

export function pooling(layer: PoolLayer, { heap, capacity, input, output }: Site): Operation {
  const { kernels } = heap;
  const g = heap.geometry(layer.input, layer.output, layer.window);
  const [inBytes, outBytes] = [sizeOf(layer.input) * FLOAT, sizeOf(layer.output) * FLOAT];
  const winners = layer.type === 'maxPool' ? heap.allocate(capacity * sizeOf(layer.output)) : 0;
  return {
    forward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = input.values + sample * inBytes;
        const to = output.values + sample * outBytes;
        if (winners) kernels.maxPool({ g, input: from, output: to, winners: winners + sample * outBytes });
        else kernels.averagePool({ g, input: from, output: to });
      }
    },
    backward({ count }) {
      for (let sample = 0; sample < count; sample++) {
        const from = output.gradient + sample * outBytes;
        const to = input.gradient + sample * inBytes;
        if (winners) kernels.maxPoolBackward({ g, gradient: from, winners: winners + sample * outBytes, sums: to });
        else kernels.averagePoolBackward({ g, gradient: from, sums: to });
      }
    },
  };
}
