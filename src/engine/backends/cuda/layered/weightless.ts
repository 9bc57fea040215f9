import { ACTIVATIONS, type ActivationLayer, type DropoutLayer, type PoolLayer, sizeOf } from '../../../model/plan.js';
import { float, NULL } from '../arguments.js';
import { divisor, elementwise, geometry, type LayerSite, type Operation } from './operation.js';

export function activation(layer: ActivationLayer, { capacity, input, output }: LayerSite): Operation {
  const size = sizeOf(layer.input);
  const common = [size, ACTIVATIONS.indexOf(layer.activation), input];
  return {
    forward: [elementwise('activationForward', capacity * size, [...common, output])],
    backward: (from, to) => (to ? [elementwise('activationBackward', capacity * size, [...common, from, to])] : []),
  };
}

export function dropout(layer: DropoutLayer, { capacity, feed, input, output }: LayerSite): Operation {
  const size = sizeOf(layer.input);
  const mask = (from: bigint, to: bigint) =>
    elementwise('dropOut', capacity * size, [feed, divisor(size), layer.purpose, float(layer.rate), from, to]);
  return { forward: [mask(input, output)], backward: (from, to) => (to ? [mask(from, to)] : []) };
}

export function pooling(layer: PoolLayer, { arena, capacity, input, output }: LayerSite): Operation {
  const shapes = geometry(layer.input, layer.output, layer.window);
  const [inputs, outputs] = [capacity * sizeOf(layer.input), capacity * sizeOf(layer.output)];
  const winners = layer.type === 'maxPool' ? arena.floats(outputs) : NULL;
  return {
    forward: [elementwise('poolForward', outputs, [shapes, input, output, winners])],
    backward: (from, to) => (to ? [elementwise('poolBackward', inputs, [shapes, from, winners, to])] : []),
  };
}
