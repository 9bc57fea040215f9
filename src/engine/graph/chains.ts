// Replaces each run of elementwise nodes with one chain. It comes after differentiation, so it serves both directions.

import type { GraphNode, KernelNode } from './graph.js';
import type { Value } from './op.js';
import { lengthOf } from './op.js';
import { ACTIVATIONS } from './ops/activation.js';
import { CHAIN, type ChainStep, FORMULAS } from './ops/chain.js';
import { OPERATORS, operandsOf } from './ops/elementwise.js';
import { broadcastView } from './strided-view.js';

type Elementwise = GraphNode<'activation' | 'binary' | 'formula'>;

/** `readLater` are the values that something after `nodes` reads. */
export function withChains(nodes: readonly GraphNode[], readLater: readonly Value[]): KernelNode[] {
  const result: KernelNode[] = [];
  const chainOfRange = (first: number, end: number) =>
    chainOf(nodes.slice(first, end) as Elementwise[], [
      ...nodes.slice(end).flatMap(({ inputs }) => inputs),
      ...readLater,
    ]);
  for (let first = 0, end = 1; first < nodes.length; first = end++) {
    if (!isElementwise(nodes[first])) {
      result.push(nodes[first] as KernelNode);
      continue;
    }
    const length = lengthOf(nodes[first].outputs[0]);
    const continues = (node?: GraphNode): boolean => isElementwise(node) && lengthOf(node.outputs[0]) === length;
    while (continues(nodes[end]) && fits(chainOfRange(first, end + 1))) end++;
    result.push(chainOfRange(first, end));
  }
  return result;
}

function isElementwise(node?: GraphNode): node is Elementwise {
  return node?.op === 'activation' || node?.op === 'binary' || node?.op === 'formula';
}

function fits({ inputs, outputs, steps }: GraphNode<'chain'>): boolean {
  return inputs.length <= CHAIN.inputs && outputs.length <= CHAIN.outputs && steps.length <= CHAIN.steps;
}

function chainOf(nodes: readonly Elementwise[], readLater: readonly Value[]): GraphNode<'chain'> {
  const label = [...new Set(nodes.map(({ label }) => label))].join(' + ');
  const chain: GraphNode<'chain'> = { op: 'chain', label, inputs: [], outputs: [], steps: [], views: [], shapes: [] };
  const slotOf = (input: Value, { dims }: Value): number => {
    const producer = nodes.findIndex(({ outputs }) => outputs[0].id === input.id);
    if (producer >= 0) return CHAIN.inputs + producer;
    const view = broadcastView(input.dims, dims);
    const isSame = ({ id }: Value, slot: number) =>
      id === input.id && JSON.stringify(chain.views[slot]) === JSON.stringify(view);
    if (!chain.inputs.some(isSame)) {
      chain.inputs.push(input);
      chain.views.push(view);
    }
    return chain.inputs.findIndex(isSame);
  };
  for (const node of nodes) {
    const [result] = node.outputs;
    const expression = expressionOf(node);
    const isStored = readLater.some(({ id }) => id === result.id);
    const step: ChainStep = {
      ...{ formula: FORMULAS.indexOf(expression), x: 0, y: 0, g: 0 },
      parameter: ('parameter' in node && node.parameter) || 0,
      output: isStored ? chain.outputs.push(result) - 1 : -1,
    };
    for (const [index, operand] of operandsOf(expression).entries()) step[operand] = slotOf(node.inputs[index], result);
    chain.steps.push(step);
  }
  return { ...chain, shapes: chain.outputs.map(({ dims }) => dims) };
}

function expressionOf(node: Elementwise): string {
  if (node.op === 'formula') return node.formula;
  return node.op === 'binary' ? OPERATORS[node.operator].value : ACTIVATIONS[node.activation].value;
}
