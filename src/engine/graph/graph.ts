// The graph of operations that our own backends and the ONNX export work from.

import type { OpDefinition, OpNode, Value } from './op.js';
import { activation } from './ops/activation.js';
import { batchNorm, batchNormGradient } from './ops/batch-norm.js';
import { chain } from './ops/chain.js';
import { conv, convGradient, convTranspose, depthwiseConv, depthwiseGradient } from './ops/conv.js';
import { binary, formula } from './ops/elementwise.js';
import { dropout, noise, random } from './ops/noise.js';
import { biasGradient, parameter } from './ops/parameter.js';
import { averagePool, maxPool, poolGradient } from './ops/pool.js';
import { layerNorm, layerNormGradient, matmul, softmax, softmaxGradient } from './ops/rows.js';
import { concatenate, crop, gather, pad, permute, repeat, scatter, sum } from './ops/strided-copy.js';
import type { TensorSpec } from './weights.js';

/** A backend has a kernel for each of these. */
const KERNEL_OPS = {
  ...{ conv, convGradient, biasGradient, convTranspose, depthwiseConv, depthwiseGradient },
  ...{ maxPool, averagePool, poolGradient, batchNorm, batchNormGradient },
  ...{ layerNorm, layerNormGradient, softmax, softmaxGradient, matmul },
  ...{ chain, dropout, random, parameter, gather, scatter },
};

const OPS = {
  ...KERNEL_OPS,
  // These become chains.
  ...{ activation, binary, formula },
  // These are lowered to other operations.
  ...{ pad, crop, concatenate, permute, repeat, sum, noise },
};

export type KernelOpName = keyof typeof KERNEL_OPS;

export type OpName = keyof typeof OPS;

export type GraphNode<Name extends OpName = OpName> = {
  [Each in Name]: (typeof OPS)[Each] extends OpDefinition<infer Attributes> ? OpNode<Attributes, Each> : never;
}[Name];

export type KernelNode = GraphNode<KernelOpName>;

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
