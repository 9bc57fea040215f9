// Rewrites a plan's layers into the groups that a backend runs as one operation each.
import { sameShape } from '../core/shape.js';
import type { Layer, Plan } from './plan.js';

/** The first layer reads the group's inputs. Each of the others reads only the one before it, which no other does. */
export type Group = [Layer, ...Layer[]];

/** What a backend's kernels can do at once. */
export interface Fusions {
  /** Whether `next`, the only reader of the group's result, can join it. */
  fuses(group: Group, next: Layer): boolean;
  /** ReLU and max-pooling commute, and with the pool first, ReLU has a fraction of the work. */
  poolsFirst?: boolean;
}

export function fusedGroups(plan: Plan, { fuses, poolsFirst }: Fusions, training = true): Group[] {
  const running = training ? plan.layers : withoutDropout(plan.layers);
  const layers = poolsFirst ? withPoolsFirst(running) : running;
  const groups: Group[] = [];
  for (const layer of layers) {
    const source = soleSource(layer, layers);
    const group = groups.find((group) => group.at(-1) === source);
    if (group && fuses(group, layer)) group.push(layer);
    else groups.push([layer]);
  }
  return groups;
}

export function lastOf(group: Group): Layer {
  return group[group.length - 1];
}

/** The layer whose result is all that `layer` reads, and is read by nothing else. */
function soleSource(layer: Layer, layers: readonly Layer[]): Layer | undefined {
  const [id, ...others] = layer.inputs;
  const isShared = layers.some((other) => other !== layer && other.inputs.includes(id));
  return others.length > 0 || isShared ? undefined : layers.find((source) => source.id === id);
}

function withoutDropout(layers: readonly Layer[]): Layer[] {
  const sourceOf = (id: number): number => {
    const layer = layers.find((source) => source.id === id);
    return layer?.type === 'dropout' ? sourceOf(layer.inputs[0]) : id;
  };
  const kept = layers.filter(({ type }) => type !== 'dropout');
  return kept.map((layer) => ({ ...layer, inputs: layer.inputs.map(sourceOf) }) as Layer);
}

function withPoolsFirst(given: readonly Layer[]): Layer[] {
  const layers = [...given];
  layers.forEach((pool, index) => {
    const relu = soleSource(pool, layers);
    if (pool.type !== 'maxPool' || relu?.type !== 'activation' || relu.activation !== 'relu') return;
    if (!sameShape(relu.output, pool.input)) return;
    layers[layers.indexOf(relu)] = { ...pool, id: relu.id, inputs: relu.inputs };
    layers[index] = { ...relu, id: pool.id, inputs: pool.inputs, input: pool.output, output: pool.output };
  });
  return layers;
}
