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
import type { Port } from '../../../model/program.js';
import { Activation } from '../kernels.generated.js';
import type { Launch } from '../launch.js';
import { NULL } from '../structs.js';
import { divisor, elementwise, geometry, type LayerContext, type Operation } from './operation.js';

export function activation(layer: ActivationLayer, { capacity, input, output }: LayerContext): Operation {
  const size = sizeOf(layer.input);
  const common = { size, activation: Activation[layer.activation], in: input };
  return {
    forward: [elementwise('activationForward', capacity * size, { ...common, out: output })],
    backward: (outGradient, inGradient) => [
      elementwise('activationBackward', capacity * size, { ...common, outGradient, inGradient }),
    ],
  };
}

export function addition(layer: AddLayer, addend: Port<bigint>, { capacity, input, output }: LayerContext): Operation {
  const size = sizeOf(layer.input);
  const add = (first: bigint, second: bigint, sum: bigint) =>
    elementwise('addTensors', capacity * size, { size, first, second, sum });
  return {
    forward: [add(input, addend.values, output)],
    backward: (from, to) => [to, addend.gradient].flatMap((gradient) => (gradient ? add(from, NULL, gradient) : [])),
  };
}

export function framing(layer: PadLayer | ConcatenateLayer, inputs: Port<bigint>[], context: LayerContext): Operation {
  const { capacity, output } = context;
  const copyAll = (part: keyof Port<bigint>, outer: bigint): Launch[] =>
    framesOf(layer).flatMap(({ lines, line, ...place }, index) => {
      const inner = inputs[index][part];
      const frame = { lines: divisor(lines), line: divisor(line), ...place };
      const crops = Number(part === 'gradient');
      return inner ? elementwise('reframe', capacity * lines * line, { frame, crops, inner, outer }) : [];
    });
  const size = sizeOf(layer.output);
  const clearing = elementwise('addTensors', capacity * size, { size, first: NULL, second: NULL, sum: output });
  return {
    forward: [...(layer.type === 'pad' ? [clearing] : []), ...copyAll('values', output)],
    backward: (from) => copyAll('gradient', from),
  };
}

export function dropout({ input: shape, purpose, rate }: DropoutLayer, context: LayerContext): Operation {
  const { capacity, feed, input, output } = context;
  const size = sizeOf(shape);
  const mask = (from: bigint, to: bigint) => [
    elementwise('dropOut', capacity * size, { feed, size: divisor(size), purpose, rate, from, to }),
  ];
  return { forward: mask(input, output), backward: mask };
}

export function pooling(layer: PoolLayer, { arena, capacity, input, output }: LayerContext): Operation {
  const g = geometry(layer.input, layer.output, layer.window);
  const outputs = capacity * sizeOf(layer.output);
  const winners = layer.type === 'maxPool' ? arena.floats(outputs) : NULL;
  return {
    forward: [elementwise('poolForward', outputs, { g, in: input, out: output, winners })],
    backward: (outGradient, inGradient) => [
      elementwise('poolBackward', capacity * sizeOf(layer.input), { g, outGradient, winners, inGradient }),
    ],
  };
}
