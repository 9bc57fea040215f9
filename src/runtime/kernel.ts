import type { GraphNode, OpName } from '../engine/graph/graph.js';
import type { TensorSpec } from '../engine/graph/weights.js';

/** One sample's values. No other node writes `output`. */
export interface Operands {
  inputs: Float32Array[];
  output: Float32Array;
  weightsOf(tensor: TensorSpec): Float32Array;
}

/** Returns the function that runs the node. */
export type Kernel<Name extends OpName = OpName> = (node: GraphNode<Name>, operands: Operands) => () => void;

/** An optional tensor's values, or `length` times the value that has no effect. */
export function weightsOr(
  neutral: number,
  length: number,
  tensor: TensorSpec | undefined,
  { weightsOf }: Operands,
): Float32Array {
  return tensor ? weightsOf(tensor) : new Float32Array(length).fill(neutral);
}
