// The activations. One entry in the table is the whole definition: the build compiles its formulas for the CPU and for CUDA.

import type { OnnxBuilder } from '../op.js';
import { defineOp } from '../op.js';

interface Activation {
  /**
   * C expressions of the input `x`; the gradient also has the output `y` and the output's gradient `g`. They may call
   * exponential, hyperbolicTangent, normalCdf and normalDensity. On the CPU the variables are vectors.
   */
  value: string;
  gradient: string;
  /** Whether a larger input never gives a smaller output, so that it commutes with a max-pool. */
  isMonotonic: boolean;
  /** An ONNX operator, or a function that combines several. */
  onnx: string | ((x: string, onnx: OnnxBuilder) => string);
}

/** Keyed by tfjs's activation names. */
export const ACTIVATIONS = {
  // fmaxf would turn a NaN into 0, and so hide a diverged run.
  relu: { value: 'x < 0.f ? 0.f : x', gradient: 'y > 0.f ? g : 0.f', isMonotonic: true, onnx: 'Relu' },
  // The exact form, with the error function.
  gelu: {
    value: 'x * normalCdf(x)',
    gradient: 'g * (normalCdf(x) + x * normalDensity(x))',
    isMonotonic: false,
    onnx(x, { node, scalar }) {
      const twiceCdf = node('Add', [node('Erf', [node('Div', [x, scalar(Math.SQRT2)])]), scalar(1)]);
      return node('Mul', [node('Mul', [twiceCdf, x]), scalar(0.5)]);
    },
  },
  tanh: { value: 'hyperbolicTangent(x)', gradient: 'g * (1 - y * y)', isMonotonic: true, onnx: 'Tanh' },
  sigmoid: { value: '1 / (1 + exponential(-x))', gradient: 'g * (y * (1 - y))', isMonotonic: true, onnx: 'Sigmoid' },
} satisfies Record<string, Activation>;

export type ActivationName = keyof typeof ACTIVATIONS;

export function isActivation(name: unknown): name is ActivationName {
  return typeof name === 'string' && Object.hasOwn(ACTIVATIONS, name);
}

/** The integer code that identifies an activation in the kernels. 0 means none. */
export function activationCode(name: ActivationName | undefined): number {
  return Object.keys(ACTIVATIONS).indexOf(name ?? '') + 1;
}

export const activation = defineOp<{ activation: ActivationName }>()({
  name: 'activation',
  inferShape: ([input]) => [input],
  gradient: ({ inputs: [input], outputs: [output], activation }, outputGradient, graph) => [
    graph.add(activationGradient, [input, output, outputGradient], { activation }),
  ],
  toOnnx({ inputs: [input], outputs: [output], activation }, onnx) {
    const { onnx: operator }: Activation = ACTIVATIONS[activation];
    const layout = onnx.layoutOf(input);
    const x = onnx.read(input, layout);
    onnx.write(output, typeof operator === 'string' ? onnx.node(operator, [x]) : operator(x, onnx), layout);
  },
});

/** Inputs: the activation's input, its output, and its output's gradient. */
export const activationGradient = defineOp<{ activation: ActivationName }>()({
  name: 'activationGradient',
  inferShape: ([input]) => [input],
});
