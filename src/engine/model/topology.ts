// Reads and rewrites tfjs topologies as plain data.
import { type Shape, sizeOf } from '../core/shape.js';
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

/** The shape in which the model takes an image, if it can take one. In all of them the pixels are in the same order. */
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
