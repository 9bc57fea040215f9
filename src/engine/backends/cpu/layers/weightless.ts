import { sizeOf } from '../../../core/shape.js';
import { framesOf } from '../../../model/frames.js';
import type {
  ActivationLayer,
  AddLayer,
  ConcatenateLayer,
  DropoutLayer,
  PadLayer,
  PoolLayer,
} from '../../../model/plan.js';
import type { BufferView } from '../buffer-view.js';
import { Activation } from '../kernels.generated.js';
import type { BuildContext, Operation, Pass, Port } from './operation.js';

export function activation(layer: ActivationLayer, context: BuildContext): Operation {
  const { kernels } = context.heap;
  const kind = Activation[layer.activation];
  const size = sizeOf(layer.input);
  const input = context.input.values;
  const output = context.output.values;
  return {
    forward: ({ samples }) => kernels.activate({ kind, count: samples * size, input, output }),
    backward: ({ samples }, gradient, result) =>
      result && kernels.activateBackward({ kind, count: samples * size, input, output, gradient, result }),
  };
}

export function addition(layer: AddLayer, addend: Port, { heap, input, output }: BuildContext): Operation {
  const size = sizeOf(layer.input);
  return {
    forward: ({ samples }) =>
      heap.kernels.add({ count: samples * size, first: input.values, second: addend.values, sum: output.values }),
    backward({ samples }, gradient, result) {
      for (const to of [result, addend.gradient])
        if (to) heap.kernels.copy({ count: samples * size, from: gradient, to });
    },
  };
}

export function framing(layer: PadLayer | ConcatenateLayer, inputs: Port[], { heap, output }: BuildContext): Operation {
  const frames = framesOf(layer);
  const copyAll = (samples: number, part: keyof Port, outer: BufferView): void =>
    frames.forEach((frame, index) => {
      const inner = inputs[index][part];
      if (inner) heap.kernels.reframe({ ...frame, samples, crops: Number(part === 'gradient'), inner, outer });
    });
  return {
    forward({ samples }) {
      if (layer.type === 'pad') heap.kernels.clear({ count: samples * sizeOf(layer.output), values: output.values });
      copyAll(samples, 'values', output.values);
    },
    backward: ({ samples }, gradient) => copyAll(samples, 'gradient', gradient),
  };
}

export function dropout({ input: shape, purpose, rate }: DropoutLayer, context: BuildContext): Operation {
  const { heap } = context;
  const keys = heap.allocate(context.capacity);
  const mask = ({ samples }: Pass, input: BufferView, output: BufferView): void =>
    heap.kernels.dropOut({ samples, size: sizeOf(shape), rate, keys, input, output });
  return {
    forward(pass) {
      const streams = keys.view(Int32Array);
      for (let i = 0; pass.training && i < pass.samples; i++) streams[i] = pass.training.keyOf(purpose, i);
      mask(pass, context.input.values, context.output.values);
    },
    backward: (pass, gradient, result) => result && mask(pass, gradient, result),
  };
}

export function pooling(layer: PoolLayer, context: BuildContext): Operation {
  const { heap, capacity } = context;
  const { kernels } = heap;
  const g = heap.geometry(layer.input, layer.output, layer.window);
  const winners = layer.type === 'maxPool' ? heap.allocate(capacity * g.outSize) : undefined;
  const input = context.input.values;
  const output = context.output.values;
  return {
    forward: ({ samples }) =>
      winners
        ? kernels.maxPool({ g, samples, input, output, winners })
        : kernels.averagePool({ g, samples, input, output }),
    backward: ({ samples }, gradient, result) =>
      result && kernels.poolBackward({ g, samples, gradient, winners, result }),
  };
}
