// From a graph to what a backend runs: rewrite it, derive the backward graph, plan the memory, and look up each node's kernel.

import type { Backward } from './autodiff.js';
import { differentiate } from './autodiff.js';
import { withChains } from './chains.js';
import type { Rewrite } from './fusion.js';
import { lowered, withoutNoise } from './fusion.js';
import type { Graph, GraphNode, KernelNode, KernelOpName } from './graph.js';
import type { Value } from './op.js';
import { lengthOf } from './op.js';

export interface Program extends Pick<Graph, 'input' | 'output'> {
  /** Absent in inference. The loss writes it between the forward and the backward pass. */
  outputGradient?: Value;
  forward: KernelNode[];
  backward: KernelNode[];
}

/** The addresses of a node's inputs and outputs, each of shape [samples, ...dims]. */
export type Buffers<Address> = Record<'inputs' | 'outputs', Address[]>;

/** What a backend implements: for each operation, a function that returns the code that runs one node. */
export type KernelTable<Address, Context, Code> = {
  [Name in KernelOpName]: (node: GraphNode<Name>, buffers: Buffers<Address>, context: Context) => Code;
};

export interface CompiledNode<Code> {
  node: KernelNode;
  /** The node's section name in a profile. */
  section: string;
  code: Code;
}

export interface Compiled<Address, Code> {
  input: Address;
  logits: Address;
  logitsGradient?: Address;
  forward: CompiledNode<Code>[];
  backward: CompiledNode<Code>[];
}

export function programOf(given: Graph, rewrites: readonly Rewrite[], training: boolean): Program {
  const graph = rewrites.reduce((result, rewrite) => rewrite(result), lowered(training ? given : withoutNoise(given)));
  const { outputGradient, nodes: backward = [] } = training ? differentiate(graph) : ({} as Partial<Backward>);
  const forward = withChains(graph.nodes, [graph.output, ...backward.flatMap(({ inputs }) => inputs)]);
  return { input: graph.input, output: graph.output, outputGradient, forward, backward: withChains(backward, []) };
}

/** `allocate` makes a buffer with that many floats for each sample. */
export function compile<Address, Context, Code>(
  program: Program,
  kernels: KernelTable<Address, Context, Code>,
  context: Context,
  allocate: (floats: number) => Address,
): Compiled<Address, Code> {
  const addressOf = planMemory(program, allocate);
  const compileAll = (direction: 'forward' | 'backward') =>
    program[direction].map((node) => {
      const kernel = kernels[node.op] as (node: GraphNode, buffers: Buffers<Address>, context: Context) => Code;
      const buffers = { inputs: node.inputs.map(addressOf), outputs: node.outputs.map(addressOf) };
      return { node, section: `${node.label} ${direction}`, code: kernel(node, buffers, context) };
    });
  return {
    input: addressOf(program.input),
    logits: addressOf(program.output),
    logitsGradient: program.outputGradient && addressOf(program.outputGradient),
    forward: compileAll('forward'),
    backward: compileAll('backward'),
  };
}

/** Values that are never live at the same time share a buffer. A node's outputs never share one with its inputs. */
function planMemory<Address>(program: Program, allocate: (floats: number) => Address): (value: Value) => Address {
  const { input, output, outputGradient, forward, backward } = program;
  const valuesOf = (node: GraphNode): Value[] => [...node.inputs, ...node.outputs];
  const loss = outputGradient ? [output, outputGradient] : [output];
  const timeline = [[input], ...forward.map(valuesOf), loss, ...backward.map(valuesOf)];
  const lastUse = new Map(timeline.flatMap((values, time) => values.map(({ id }) => [id, time])));

  const buffers: { floats: number; freeAfter: number }[] = [];
  const assigned = new Map<number, number>();
  for (const [time, values] of timeline.entries()) {
    for (const value of values) {
      if (assigned.has(value.id)) continue;
      // The smallest free buffer that is large enough, or else the largest, which then grows.
      const free = buffers.filter(({ freeAfter }) => freeAfter < time).sort((a, b) => a.floats - b.floats);
      const best = free.find(({ floats }) => floats >= lengthOf(value)) ?? free.at(-1) ?? { floats: 0, freeAfter: 0 };
      if (!buffers.includes(best)) buffers.push(best);
      best.floats = Math.max(best.floats, lengthOf(value));
      best.freeAfter = lastUse.get(value.id) as number;
      assigned.set(value.id, buffers.indexOf(best));
    }
  }
  const addresses = buffers.map(({ floats }) => allocate(floats));
  return ({ id }) => addresses[assigned.get(id) as number];
}

/** State that a backend keeps outside the planned buffers, such as what a forward node saves for the backward pass. */
export class Memo {
  readonly #made = new Map<string, unknown>();

  get<State>(key: (string | number)[], make: () => State): State {
    const text = key.join('\n');
    if (!this.#made.has(text)) this.#made.set(text, make());
    return this.#made.get(text) as State;
  }
}
