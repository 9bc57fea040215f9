// Elementwise operations of several values. An input's axes of size 1 are broadcast, and all inputs have the same rank.

import type { Dims, GraphBuilder, Value } from '../op.js';
import { defineOp, lengthOf, reshape } from '../op.js';
import { summedTo } from './strided-copy.js';

/** The variables of a formula. The fourth, `p`, is a constant. */
export const OPERANDS = ['x', 'y', 'g'] as const;

export type Operand = (typeof OPERANDS)[number];

/** `value` is a C expression of the inputs `x` and `y`. Each of the `gradients` also has the output's gradient, `g`. */
export const OPERATORS = {
  add: { value: 'x + y', gradients: ['g', 'g'], onnx: 'Add' },
  multiply: { value: 'x * y', gradients: ['g * y', 'g * x'], onnx: 'Mul' },
  // As in tfjs, the first input gets the gradient of a tie. A NaN in either input gives a NaN.
  maximum: { value: 'x >= y ? x : y + 0.f * x', gradients: ['x >= y ? g : 0.f', 'x >= y ? 0.f : g'], onnx: 'Max' },
  minimum: { value: 'x <= y ? x : y + 0.f * x', gradients: ['x <= y ? g : 0.f', 'x <= y ? 0.f : g'], onnx: 'Min' },
};

export type OperatorName = keyof typeof OPERATORS;

function broadcastDims(inputs: readonly Dims[]): Dims {
  return inputs[0].map((_, axis) => Math.max(...inputs.map((dims) => dims[axis])));
}

export const binary = defineOp<{ operator: OperatorName }>()({
  name: 'binary',
  inferShape: (inputs) => [broadcastDims(inputs)],
  gradient({ inputs, operator }, g, graph) {
    const [x, y] = inputs;
    return inputs.map((input, index) => {
      if (!graph.needsGradient(input)) return undefined;
      const full = applyFormula(OPERATORS[operator].gradients[index], { x, y, g }, graph);
      return lengthOf(full) === lengthOf(input) ? full : summedTo(input.dims, full, graph);
    });
  },
  toOnnx({ inputs, outputs: [output], operator }, onnx) {
    const full = inputs.find((input) => lengthOf(input) === lengthOf(output)) ?? inputs[0];
    const layout = output.dims.length === 3 ? onnx.layoutOf(full) : 'plain';
    const operands = inputs.map((input) => onnx.read(input, layout));
    onnx.write(output, onnx.node(OPERATORS[operator].onnx, operands), layout);
  },
});

/** A step of the backward pass. Its inputs are the operands that the formula names, in the order of `OPERANDS`. */
export const formula = defineOp<{ formula: string; parameter?: number }>()({
  name: 'formula',
  inferShape: (inputs) => [broadcastDims(inputs)],
});

export function operandsOf(expression: string): Operand[] {
  return OPERANDS.filter((name) => new RegExp(`\\b${name}\\b`).test(expression));
}

/** Reads only the values that the expression needs, so that the others do not have to be kept for it. */
export function applyFormula(
  expression: string,
  values: Record<Operand, Value>,
  graph: GraphBuilder,
  parameter?: number,
): Value {
  if (expression === 'g') return values.g;
  return graph.add(
    formula,
    operandsOf(expression).map((name) => values[name]),
    { formula: expression, parameter },
  );
}

/** The sum of two values that have the same number of floats. */
export function sumOf(first: Value, second: Value, graph: GraphBuilder): Value {
  return graph.add(binary, [reshape(first, second.dims), second], { operator: 'add' });
}
