// Rewrites of a forward graph, as pattern matches. Each pattern checks the conditions that make it correct. A backend
// chooses which patterns to apply, and adds the conditions that its kernels need.

import { sameShape } from '../core/shape.js';
import type { Graph, GraphNode, OpName } from './graph.js';
import { definitionOf, nextId, readersOf } from './graph.js';
import type { Value } from './op.js';
import { GraphBuilder, imageOf, reshape } from './op.js';
import { isPlainActivation } from './ops/activation.js';
import { normalizationOf } from './ops/batch-norm.js';
import { isDense } from './ops/conv.js';
import { pad } from './ops/strided-copy.js';
import { isPadded, NO_PADDING } from './window.js';

export type Rewrite = (graph: Graph) => Graph;

/** The only node that reads `node`'s result, provided that it has no other input. */
export function soleReader(node: GraphNode, nodes: readonly GraphNode[]): GraphNode | undefined {
  const readers = readersOf(node.outputs[0], nodes);
  return readers.length === 1 && readers[0].inputs.length === 1 ? readers[0] : undefined;
}

/** Whether `reader` takes `node`'s result in the shape that it has, with no reshape between them. */
function readsAsImage(reader: GraphNode, node: GraphNode): boolean {
  return sameShape(imageOf(reader.inputs[0]), imageOf(node.outputs[0]));
}

/** Replaces each composite operation with the simpler ones that it is made of. */
export function lowered(graph: Graph): Graph {
  const builder = new GraphBuilder(nextId(graph));
  const nodes = graph.nodes.flatMap((node) => {
    builder.label = node.label;
    const result = definitionOf(node).lower?.(node, builder);
    if (!result) return node;
    result.id = node.outputs[0].id;
    return builder.nodes.splice(0) as GraphNode[];
  });
  return { ...graph, nodes };
}

/** Dropout and noise do nothing in inference. */
export function withoutNoise(graph: Graph): Graph {
  const sources = new Map<number, number>();
  const bypass = ({ id, dims }: Value): Value => ({ id: sources.get(id) ?? id, dims });
  const nodes = graph.nodes.flatMap((node) => {
    const inputs = node.inputs.map(bypass);
    if (node.op !== 'dropout' && node.op !== 'noise') return { ...node, inputs };
    sources.set(node.outputs[0].id, inputs[0].id);
    return [];
  });
  return { ...graph, nodes, output: bypass(graph.output) };
}

/** ReLU commutes with max-pooling, and has fewer values to process after the pool. */
export function poolBeforeRelu(graph: Graph): Graph {
  const nodes = [...graph.nodes];
  for (const [index, relu] of nodes.entries()) {
    if (relu.op !== 'activation' || relu.activation !== 'relu') continue;
    const pool = soleReader(relu, nodes);
    if (pool?.op !== 'maxPool' || !readsAsImage(pool, relu)) continue;
    const [output, indices] = pool.outputs;
    const between = reshape(relu.outputs[0], output.dims);
    nodes[nodes.indexOf(pool)] = { ...relu, inputs: [between], outputs: [output] };
    nodes[index] = { ...pool, inputs: [reshape(relu.inputs[0], pool.inputs[0].dims)], outputs: [between, indices] };
  }
  return { ...graph, nodes };
}

type Condition<First extends OpName, Second extends OpName> = (
  first: GraphNode<First>,
  second: GraphNode<Second>,
) => boolean;

/** The unpooled result is never stored, and the gradient visits only the maxima. */
export function convWithMaxPool(accepts: Condition<'conv', 'maxPool'>): Rewrite {
  return fusePairs('conv', 'maxPool', (conv, pool) =>
    !conv.pool && !isDense(conv) && readsAsImage(pool, conv) && accepts(conv, pool)
      ? { ...conv, pool: pool.window, outputs: pool.outputs }
      : undefined,
  );
}

export function batchNormWithActivation(accepts: Condition<'batchNorm', 'activation'>): Rewrite {
  return fusePairs('batchNorm', 'activation', (norm, next) =>
    !norm.activation && !norm.pool && isPlainActivation(next.activation) && accepts(norm, next)
      ? { ...norm, activation: next.activation, outputs: [reshape(next.outputs[0], norm.outputs[0].dims)] }
      : undefined,
  );
}

/** For 2 x 2 pools. The backward pass finds the maxima again, so their indices are not stored. */
export function batchNormWithMaxPool(
  accepts: Condition<'batchNorm', 'maxPool'>,
  { keepsExtremes = false } = {},
): Rewrite {
  const halves = ({ window }: GraphNode<'maxPool'>): boolean =>
    [window.height, window.width, window.strideY, window.strideX].every((side) => side === 2) && !isPadded(window);
  return fusePairs('batchNorm', 'maxPool', (norm, pool) =>
    !norm.pool && readsAsImage(pool, norm) && halves(pool) && accepts(norm, pool)
      ? {
          ...norm,
          pool: pool.window,
          keepsExtremes,
          inputs: [reshape(norm.inputs[0], pool.inputs[0].dims)],
          outputs: pool.outputs.slice(0, keepsExtremes ? 2 : 1),
        }
      : undefined,
  );
}

/** The normalized values are never stored: the convolution and its gradient compute them as they read the input. */
export function batchNormIntoConv(accepts: Condition<'batchNorm', 'conv'>): Rewrite {
  return fusePairs('batchNorm', 'conv', (norm, conv) =>
    !norm.pool && readsAsImage(conv, norm) && accepts(norm, conv)
      ? { ...conv, normalization: normalizationOf(norm), inputs: [reshape(norm.inputs[0], conv.inputs[0].dims)] }
      : undefined,
  );
}

/** Moves a convolution's padding into a node of its own, for kernels whose window must stay inside the input. */
export function explicitPadding(applies: (conv: GraphNode<'conv'>) => boolean): Rewrite {
  return (graph) => {
    const builder = new GraphBuilder(nextId(graph));
    const nodes = graph.nodes.flatMap((node) => {
      if (node.op !== 'conv' || !isPadded(node.window) || !applies(node)) return node;
      const { padTop: top, padBottom: bottom, padLeft: left, padRight: right } = node.window;
      builder.label = node.label;
      const padded = builder.add(pad, node.inputs, { top, bottom, left, right });
      return [
        ...(builder.nodes.splice(0) as GraphNode[]),
        { ...node, inputs: [padded], window: { ...node.window, ...NO_PADDING } },
      ];
    });
    return lowered({ ...graph, nodes });
  };
}

/** Calls `merge` for each `first` node whose only reader is a `second` node. The merged node replaces both. */
function fusePairs<First extends OpName, Second extends OpName>(
  first: First,
  second: Second,
  merge: (first: GraphNode<First>, second: GraphNode<Second>) => GraphNode | undefined,
): Rewrite {
  return (graph) => {
    const nodes = [...graph.nodes];
    for (const [index, node] of nodes.entries()) {
      const reader = node.op === first ? soleReader(node, nodes) : undefined;
      const merged = reader?.op === second && merge(node as GraphNode<First>, reader as GraphNode<Second>);
      if (!merged) continue;
      nodes[index] = { ...merged, label: `${node.label} + ${reader.label}` };
      nodes.splice(nodes.indexOf(reader), 1);
    }
    return { ...graph, nodes };
  };
}
