// Reverse-mode automatic differentiation: it derives the backward graph from each operation's `gradient` rule.

import type { Graph, GraphNode } from './graph.js';
import { definitionOf, nextId, weightsOf } from './graph.js';
import type { Value } from './op.js';
import { GraphBuilder, reshape } from './op.js';
import { sumOf } from './ops/elementwise.js';
import { isTrained } from './weights.js';

export interface Backward {
  /** The gradient of the logits, which the loss writes. */
  outputGradient: Value;
  nodes: GraphNode[];
}

/** The backward graph stops at the first trained weight. Its nodes accumulate weight gradients as a side effect. */
export function differentiate(graph: Graph): Backward {
  const needed = new Set<number>();
  const needsGradient = ({ id }: Value): boolean => needed.has(id);
  for (const node of graph.nodes) {
    if (weightsOf(node).some(isTrained) || node.inputs.some(needsGradient)) needed.add(node.outputs[0].id);
  }

  const builder = new GraphBuilder(nextId(graph), needsGradient);
  const outputGradient = builder.value(graph.output.dims);
  const gradients = new Map([[graph.output.id, outputGradient]]);
  for (const node of graph.nodes.toReversed()) {
    const [output] = node.outputs;
    const gradient = gradients.get(output.id);
    if (!gradient || !needsGradient(output)) continue;
    const definition = definitionOf(node);
    if (!definition.gradient) throw new Error(`the operation ${node.op} has no gradient`);
    builder.label = node.label;
    const inputGradients = definition.gradient(node, reshape(gradient, output.dims), builder);
    for (const [index, input] of node.inputs.entries()) {
      const part = inputGradients[index];
      if (!part || !needsGradient(input)) continue;
      // A value with several consumers gets the sum of their gradients.
      const sum = gradients.get(input.id);
      gradients.set(input.id, sum ? sumOf(sum, part, builder) : part);
    }
  }
  return { outputGradient, nodes: builder.nodes as GraphNode[] };
}
