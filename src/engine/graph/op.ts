// What an operation is, and the builder that joins operations into a graph.

import { product } from '../core/math.js';
import type { Shape } from '../core/shape.js';
import type { TensorSpec } from './weights.js';

/** The sizes of one sample's axes. Channels come last, and the batch axis is implicit. */
export type Dims = readonly number[];

/** A tensor in a graph. Values with the same id share their data, and may view it with different `dims`. */
export interface Value {
  id: number;
  dims: Dims;
}

/** One use of an operation. It is plain data, so that a worker can receive it. */
export type OpNode<Attributes = unknown, Name extends string = string> = Attributes & {
  op: Name;
  /** The name of the layer or layers that the node came from, as shown in a profile. */
  label: string;
  inputs: Value[];
  /** The first is the result. Others are kept for the gradient, such as a max-pool's indices. */
  outputs: Value[];
};

export interface OpDefinition<Attributes, Name extends string = string> {
  name: Name;
  /** The dims of each output. */
  inferShape(inputs: Dims[], attributes: Attributes): Dims[];
  /** The weights that the operation reads, or whose gradients it accumulates. */
  weights?(attributes: Attributes): (TensorSpec | undefined)[];
  /** Adds the backward nodes, and returns the gradient of each input that needs one. Backward operations have none. */
  gradient?(node: OpNode<Attributes>, outputGradient: Value, graph: GraphBuilder): (Value | undefined)[];
  /** For a composite operation, in place of a gradient and kernels: adds simpler nodes, of which the last gives the result. */
  lower?(node: OpNode<Attributes>, graph: GraphBuilder): Value;
  /** Writes the node's result with ONNX operators. Backward operations have none. */
  toOnnx?(node: OpNode<Attributes>, onnx: OnnxBuilder): void;
}

/** Call it as `defineOp<Attributes>()({ name, ... })`, so that the name keeps its literal type. */
export function defineOp<Attributes = object>() {
  return <const Name extends string>(op: OpDefinition<Attributes, Name>): OpDefinition<Attributes, Name> => op;
}

export class GraphBuilder {
  readonly nodes: OpNode<object>[] = [];
  /** The label for the nodes that are added next. */
  label = '';

  constructor(
    private nextId = 0,
    /** During differentiation: whether a value depends on a trained weight. */
    readonly needsGradient: (value: Value) => boolean = () => false,
  ) {}

  /** A value that no node computes, such as the model's input. */
  value(dims: Dims): Value {
    return { id: this.nextId++, dims };
  }

  /** Returns the node's first output. */
  add<Attributes>(op: OpDefinition<Attributes>, inputs: Value[], attributes: NoInfer<Attributes>): Value {
    const shapes = op.inferShape(
      inputs.map(({ dims }) => dims),
      attributes,
    );
    const outputs = shapes.map((dims) => this.value(dims));
    this.nodes.push({ ...attributes, op: op.name, label: this.label, inputs, outputs });
    return outputs[0];
  }
}

/** A reshape moves no data, so it needs no node. */
export function reshape({ id }: Value, dims: Dims): Value {
  return { id, dims };
}

/** The number of floats in one sample. */
export function lengthOf({ dims }: Pick<Value, 'dims'>): number {
  return product(dims);
}

/** A value as a matrix, whose rows lie along the last axis. */
export function rowsOf({ dims }: Value): { rows: number; width: number } {
  return { rows: product(dims.slice(0, -1)), width: dims[dims.length - 1] };
}

/** Any value can be viewed as an image: a vector is one pixel, and extra leading axes are merged into the height. */
export function imageOf({ dims }: Pick<Value, 'dims'>): Shape {
  return { height: product(dims.slice(0, -2)), width: dims.at(-2) ?? 1, channels: dims.at(-1) ?? 1 };
}

/** ONNX's convolutions and pools need `channelsFirst`: [batch, channels, height, width]. `plain` is [batch, ...dims]. */
export type OnnxLayout = 'plain' | 'channelsFirst';

export type OnnxAttributes = Record<string, number | number[] | string | { float: number }>;

/** export/onnx.ts implements it. Strings are the names of ONNX tensors. */
export interface OnnxBuilder {
  /** The layout in which `read` needs no conversion, if there is one. */
  layoutOf(value: Value): OnnxLayout;
  read(value: Value, layout: OnnxLayout): string;
  write(value: Value, name: string, layout: OnnxLayout): void;
  node(operator: string, inputs: string[], attributes?: OnnxAttributes): string;
  constant(values: Float32Array | BigInt64Array, dims?: number[]): string;
  /** A weight tensor, which may be stored quantized. `values` are its values in another order, if ONNX needs one. */
  weights(tensor: TensorSpec, dims: number[], values?: Float32Array): string;
  scalar(value: number): string;
  integers(values: readonly number[]): string;
  valuesOf(tensor: TensorSpec): Float32Array;
}
