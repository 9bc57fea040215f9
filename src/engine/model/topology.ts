// Reads and rewrites tfjs topologies as plain data: their layers, and which layer reads which.

import { type Shape, sizeOf } from '../core/shape.js';
import type { TensorSpec } from '../graph/weights.js';
import type { Topology } from './model.js';

/** How a functional model refers to a tensor. */
export type Reference = [layer: string, use: number, output: number, ...unknown[]];

export interface GraphLayer extends Topology {
  name?: string;
  inbound_nodes?: Reference[][];
}

export function isContainer({ class_name }: Topology): boolean {
  return ['Sequential', 'Model', 'Functional'].includes(class_name);
}

export function layersOf(container: Topology): GraphLayer[] {
  return container.config.layers as GraphLayer[];
}

/** The topology itself and every layer in it, however deeply nested or wrapped. */
export function everyLayer(topology: Topology): GraphLayer[] {
  const { layers, layer, cell, cells } = topology.config;
  return [topology, ...([layers, layer, cell, cells].flat().filter(Boolean) as Topology[]).flatMap(everyLayer)];
}

/** The shape of one sample, as the model declares it; null stands for any length. */
export function declaredInput(topology: Topology): (number | null)[] | undefined {
  const shapes = everyLayer(topology).map(({ config }) => config.batch_input_shape as (number | null)[] | undefined);
  return shapes.find(Boolean)?.slice(1);
}

/** The shape in which the model takes an image, if there is one. All candidate shapes have the same pixel order. */
export function fittingInput(topology: Topology, image: Shape): number[] | undefined {
  const { height, width, channels } = image;
  const declared = declaredInput(topology) ?? [];
  const planes =
    channels === 1
      ? [
          [height, width],
          [1, height, width],
        ]
      : [];
  return [[height, width, channels], [sizeOf(image)], ...planes].find(
    (shape) => shape.length === declared.length && shape.every((side, axis) => side === (declared[axis] ?? side)),
  );
}

/**
 * tfjs numbers unnamed layers through the whole process, so a builder's second model has other names than its first.
 * Returns a function that rewrites any text as if this model had been the first.
 */
export function renumbering(topology: Topology): (text: string) => string {
  const names = new Map<string, string>();
  const counts = new Map<string, number>();
  for (const { class_name, config } of everyLayer(topology)) {
    const name = String(config.name);
    const stem = name.replace(/\d+$/, '');
    const automatic = stem.endsWith(`_${class_name}`) || ['input', 'model', 'sequential_'].includes(stem);
    if (!automatic || stem === name || !/^\w+$/.test(name) || names.has(name)) continue;
    counts.set(stem, (counts.get(stem) ?? 0) + 1);
    names.set(name, `${stem}${counts.get(stem)}`);
  }
  const pattern = new RegExp(`(?:${[...names.keys()].join('|')})(?!\\d)`, 'g');
  return (text) => text.replace(pattern, (name) => names.get(name) ?? name);
}

/** One application of a layer. The nth use produces tensor n, counting from 1. Tensor 0 is the input. */
export interface Use {
  layer: Topology;
  inputs: number[];
  /** Whether the layer, or an enclosing model, is called with `training: false`. */
  isInference: boolean;
}

/** A use as its container lists it. */
interface Call {
  layer: GraphLayer;
  gives: string;
  reads: Reference[];
}

const keyOf = ([name, use]: Reference): string => `${use} ${name}`;

/** The model's layers in the order in which tfjs runs them, with nested models flattened. */
export function unfold(topology: Topology): { uses: Use[]; output: number } {
  const uses: Use[] = [];
  const apply = (layer: Topology, inputs: number[], isInference = false): number[] => {
    if (layer.class_name === 'InputLayer') return inputs;
    if (!isContainer(layer)) return [uses.push({ layer, inputs, isInference })];
    if (layer.class_name === 'Sequential')
      return layersOf(layer).reduce((last, next) => apply(next, last, isInference), inputs);
    const [starts, ends] = [layer.config.input_layers, layer.config.output_layers] as Reference[][];
    const results = new Map(starts.map((start, index) => [keyOf(start), [inputs[index]]]));
    const tensorOf = (reference: Reference): number => {
      const outputs = results.get(keyOf(reference)) as number[];
      // A recurrent layer's state outputs are treated as the same tensor as its main output.
      return outputs[reference[2]] ?? outputs[0];
    };
    for (const { layer: inner, gives, reads } of callsInOrder(layer)) {
      const { training = !isInference } = Object(reads[0]?.[3]);
      results.set(gives, apply(inner, reads.map(tensorOf), training === false));
    }
    return ends.map(tensorOf);
  };
  return { uses, output: apply(topology, [0])[0] };
}

/** Needed because tfjs loops forever on a layer whose input is never produced. */
export function checkConnected(topology: Topology): void {
  for (const container of everyLayer(topology).filter(isContainer)) {
    const misnamed = layersOf(container).find(({ name, config }) => name !== undefined && name !== config.name);
    if (misnamed) throw new Error(`layer ${misnamed.config.name} is listed under another name, ${misnamed.name}`);
    callsInOrder(container);
  }
}

function callsInOrder(container: Topology): Call[] {
  const layers = layersOf(container);
  const firstUse = ({ config }: Topology): string => keyOf([String(config.name), 0, 0]);
  const given = new Set(layers.filter(({ class_name }) => class_name === 'InputLayer').map(firstUse));
  const waiting = layers.flatMap((layer) =>
    (layer.inbound_nodes ?? []).map((reads, index): Call => {
      // A nested model's use 0 is its own definition.
      const use = index + Number(isContainer(layer));
      return { layer, reads, gives: keyOf([String(layer.config.name), use, 0]) };
    }),
  );
  const missingInputOf = ({ reads }: Call): string | undefined => reads.map(keyOf).find((key) => !given.has(key));
  const ordered: Call[] = [];
  while (waiting.length > 0) {
    const ready = waiting.findIndex((call) => missingInputOf(call) === undefined);
    if (ready < 0) throw whyStuck(waiting, missingInputOf);
    given.add(waiting[ready].gives);
    ordered.push(...waiting.splice(ready, 1));
  }
  return ordered;
}

/** Follows the missing inputs, which lead either to a tensor that no layer produces or around a cycle. */
function whyStuck(waiting: Call[], missingInputOf: (call: Call) => string | undefined): Error {
  const visited = new Set<Call>();
  let [call] = waiting;
  while (!visited.has(call)) {
    visited.add(call);
    const missing = missingInputOf(call);
    const source = waiting.find(({ gives }) => gives === missing);
    if (!source) return new Error(`layer ${call.layer.config.name} takes an input that no layer produces`);
    call = source;
  }
  return new Error(
    `layer ${call.layer.config.name} is part of a cycle, so its input depends on its own output. Remove the cycle`,
  );
}

/** The last layer that changes any value. */
export function finalLayer(topology: Topology): Topology | undefined {
  const { uses, output } = unfold(topology);
  let use: Use | undefined = uses[output - 1];
  while (use && ['Flatten', 'Reshape'].includes(use.layer.class_name)) use = uses[use.inputs[0] - 1];
  return use?.layer;
}

/** Returns a copy that outputs logits, since the loss applies the softmax itself. */
export function withoutFinalSoftmax(topology: Topology): Topology {
  const copy = structuredClone(topology);
  const last = finalLayer(copy);
  if (last?.class_name === 'Softmax') {
    const { axis: _axis, ...config } = last.config;
    Object.assign(last, { class_name: 'Activation', config: { ...config, activation: 'linear' } });
  } else if (last && /^(log_?)?softmax$/i.test(String(last.config.activation))) last.config.activation = 'linear';
  return copy;
}

/** Freezes the moving statistics of the layers listed in `frozen_statistics`. It modifies `specs` in place. */
export function freezeStatistics(
  specs: TensorSpec[],
  { frozen_statistics: layers = [] }: Partial<Topology>,
): TensorSpec[] {
  for (const spec of specs) {
    if (spec.role !== 'statistic' || !layers.includes(spec.name.slice(0, spec.name.lastIndexOf('/')))) continue;
    spec.role = 'frozen';
    delete spec.momentum;
  }
  return specs;
}
