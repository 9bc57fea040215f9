// Reads and rewrites tfjs topologies as plain data.
import type { Topology } from './model.js';

/** A functional model refers to a layer's output as [layer name, use of the layer, output]. */
type Reference = [name: string, ...unknown[]];

export interface GraphLayer extends Topology {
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

/** The shape in which the model takes an image, if it can take one. In all of them the pixels are in the same order. */
export function fittingInput(topology: Topology, height: number, width: number): number[] | undefined {
  const declared = declaredInput(topology) ?? [];
  return [[height, width, 1], [height, width], [height * width], [1, height, width]].find(
    (shape) => shape.length === declared.length && shape.every((side, axis) => side === (declared[axis] ?? side)),
  );
}

/**
 * The layers that lead to the output, each the only input of the next, with nested models opened. Unless the model is
 * one such chain, the first of them is a layer that joins branches or is used more than once.
 */
export function finalChain(topology: Topology): { layers: Topology[]; whole: boolean } {
  if (!isContainer(topology)) return { layers: topology.class_name === 'InputLayer' ? [] : [topology], whole: true };
  const own = layersOf(topology);
  const named = ([name]: Reference) => own.find(({ config }) => config.name === name);
  const sequential = topology.class_name === 'Sequential';
  const layers: Topology[] = [];
  let layer = sequential ? own.at(-1) : named((topology.config.output_layers as Reference[])[0]);
  while (layer) {
    const inner = finalChain(layer);
    const inputs = layer.inbound_nodes?.flat() ?? [];
    layers.unshift(...inner.layers);
    if (!inner.whole || inputs.length > 1) return { layers, whole: false };
    layer = sequential ? own[own.indexOf(layer) - 1] : inputs[0] && named(inputs[0]);
  }
  return { layers, whole: true };
}

/** tfjs waits for ever for the input of a layer that no other layer gives. */
export function checkConnected(topology: Topology): void {
  for (const layers of everyLayer(topology).filter(isContainer).map(layersOf)) {
    // An input, and a nested model, have been used once already.
    const uses = new Map(
      layers.map((one) => [one.config.name, +(isContainer(one) || one.class_name === 'InputLayer')]),
    );
    const given = ([name, use]: Reference) => Number(use) < (uses.get(name) ?? 0);
    const waiting = layers.flatMap(({ config, inbound_nodes = [] }) =>
      inbound_nodes.map((inputs) => ({ config, inputs })),
    );
    while (waiting.length > 0) {
      const ready = waiting.findIndex(({ inputs }) => inputs.every(given));
      if (ready < 0) throw new Error(`layer ${waiting[0].config.name} takes an input that no layer gives`);
      const { name } = waiting.splice(ready, 1)[0].config;
      uses.set(name, (uses.get(name) ?? 0) + 1);
    }
  }
}

/** A copy that gives logits. The loss applies the softmax itself. */
export function withoutFinalSoftmax(topology: Topology): Topology {
  const copy = structuredClone(topology);
  const last = finalChain(copy).layers.findLast(({ class_name }) => !['Flatten', 'Reshape'].includes(class_name));
  if (last?.class_name === 'Softmax') {
    const { axis: _axis, ...config } = last.config;
    Object.assign(last, { class_name: 'Activation', config: { ...config, activation: 'linear' } });
  } else if (last && /^(log_?)?softmax$/i.test(String(last.config.activation))) last.config.activation = 'linear';
  return copy;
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
