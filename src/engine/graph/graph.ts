// The graph of operations that our own backends and the ONNX export work from.

import type { OpDefinition, OpNode, Value } from './op.js';
import { activation, activationGradient } from './ops/activation.js';
import { batchNorm, batchNormGradient } from './ops/batch-norm.js';
import { biasGradient, conv, convGradient } from './ops/conv.js';
import { dropout } from './ops/dropout.js';
import { add } from './ops/elementwise.js';
import { averagePool, maxPool, poolGradient } from './ops/pool.js';
import { concatenate, extract, pad } from './ops/strided-copy.js';
import type { TensorSpec } from './weights.js';

/** Every operation. A backend has a kernel for each. */
const OPS = {
  conv,
  convGradient,
  biasGradient,
  maxPool,
  averagePool,
  poolGradient,
  batchNorm,
  batchNormGradient,
  activation,
  activationGradient,
  add,
  dropout,
  pad,
  concatenate,
  extract,
};

export type OpName = keyof typeof OPS;

export type GraphNode<Name extends OpName = OpName> = {
  [Each in Name]: (typeof OPS)[Each] extends OpDefinition<infer Attributes> ? OpNode<Attributes, Each> : never;
}[Name];

/** Plain data, so that a worker can receive it. */
export interface Graph {
  /** Normalized images, as [height, width, channels]. */
  input: Value;
  /** The logits. */
  output: Value;
  /** In topological order. */
  nodes: GraphNode[];
  tensors: TensorSpec[];
}

export function definitionOf({ op }: GraphNode): OpDefinition<GraphNode> {
  return OPS[op] as OpDefinition<unknown> as OpDefinition<GraphNode>;
}

export function weightsOf(node: GraphNode): TensorSpec[] {
  return (definitionOf(node).weights?.(node) ?? []).filter((tensor) => tensor !== undefined);
}

export function readersOf({ id }: Value, nodes: readonly GraphNode[]): GraphNode[] {
  return nodes.filter(({ inputs }) => inputs.some((input) => input.id === id));
}

/** The lowest id that the graph does not use. */
export function nextId({ input, nodes }: Graph): number {
  return 1 + Math.max(input.id, ...nodes.flatMap(({ outputs }) => outputs.map(({ id }) => id)));
}
