// Functions of one value. One entry in the table is the whole definition: the build compiles its formulas for the CPU and
// for CUDA.

import type { OnnxBuilder } from '../op.js';
import { defineOp } from '../op.js';
import { applyFormula } from './elementwise.js';

interface Activation {
  /**
   * C expressions of the input `x` and of a layer's setting `p`. The gradient also has the output `y` and the output's
   * gradient `g`. They may call the functions of cpu/kernels/functions.h. On the CPU the variables are vectors.
   */
  value: string;
  gradient: string;
  /** Whether a larger input never gives a smaller output, so that it commutes with a max-pool. */
  isMonotonic?: true;
  /** An ONNX operator, or a function that combines several. */
  onnx?: string | ((x: string, onnx: OnnxBuilder, p: number) => string);
}

const SELU = { scale: '1.05070099f', floor: '1.75809934f' };
/** The tanh form of GELU is x * logistic(x * (LINEAR + CUBIC * x²)). */
const GELU = { linear: 1.59576912, cubic: 0.0713548163 };
const geluGate = `logistic(x * (${GELU.linear}f + ${GELU.cubic}f * x * x))`;

const clip = (x: string, { node, scalar }: OnnxBuilder, p: number): string => node('Clip', [x, scalar(0), scalar(p)]);

/** Those without a `p` are keyed by the names that tfjs saves. The comparisons pass a NaN on, so divergence shows. */
const DEFINITIONS = {
  relu: { value: 'x < 0.f ? 0.f : x', gradient: 'y > 0.f ? g : 0.f', isMonotonic: true, onnx: 'Relu' },
  // The exact form, with the error function.
  gelu: {
    value: 'x * normalCdf(x)',
    gradient: 'g * (normalCdf(x) + x * normalDensity(x))',
    onnx(x, { node, scalar }) {
      const twiceCdf = node('Add', [node('Erf', [node('Div', [x, scalar(Math.SQRT2)])]), scalar(1)]);
      return node('Mul', [node('Mul', [twiceCdf, x]), scalar(0.5)]);
    },
  },
  tanh: { value: 'hyperbolicTangent(x)', gradient: 'g * (1 - y * y)', isMonotonic: true, onnx: 'Tanh' },
  sigmoid: { value: 'logistic(x)', gradient: 'g * (y * (1 - y))', isMonotonic: true, onnx: 'Sigmoid' },
  relu6: {
    value: 'clampedTo(x, 6.f)',
    gradient: 'y > 0.f ? (y < 6.f ? g : 0.f) : 0.f',
    isMonotonic: true,
    onnx: (x, onnx) => clip(x, onnx, 6),
  },
  elu: {
    value: 'x > 0.f ? x : exponential(x) - 1',
    gradient: 'y > 0.f ? g : g * (y + 1)',
    isMonotonic: true,
    onnx: 'Elu',
  },
  selu: {
    value: `x > 0.f ? ${SELU.scale} * x : ${SELU.floor} * (exponential(x) - 1)`,
    gradient: `y > 0.f ? g * ${SELU.scale} : g * (y + ${SELU.floor})`,
    isMonotonic: true,
    onnx: 'Selu',
  },
  hard_sigmoid: {
    value: 'clampedTo(0.2f * x + 0.5f, 1.f)',
    gradient: 'y > 0.f ? (y < 1.f ? 0.2f * g : 0.f) : 0.f',
    isMonotonic: true,
    onnx: 'HardSigmoid',
  },
  softplus: { value: 'softplus(x)', gradient: 'g * logistic(x)', isMonotonic: true, onnx: 'Softplus' },
  softsign: {
    value: 'x / (1 + magnitude(x))',
    gradient: 'g / square(1 + magnitude(x))',
    isMonotonic: true,
    onnx: 'Softsign',
  },
  swish: {
    value: 'x * logistic(x)',
    gradient: 'g * logistic(x) * (1 + x * (1 - logistic(x)))',
    onnx: (x, { node }) => node('Mul', [x, node('Sigmoid', [x])]),
  },
  mish: {
    value: 'x * hyperbolicTangent(softplus(x))',
    gradient: 'g * (hyperbolicTangent(softplus(x)) + x * logistic(x) * (1 - square(hyperbolicTangent(softplus(x)))))',
    onnx: (x, { node }) => node('Mul', [x, node('Tanh', [node('Softplus', [x])])]),
  },
  gelu_new: {
    value: `x * ${geluGate}`,
    gradient: `g * ${geluGate} * (1 + x * (1 - ${geluGate}) * (${GELU.linear}f + 3 * ${GELU.cubic}f * x * x))`,
    onnx(x, { node, scalar }) {
      const slope = node('Add', [node('Mul', [node('Mul', [x, x]), scalar(GELU.cubic)]), scalar(GELU.linear)]);
      return node('Mul', [x, node('Sigmoid', [node('Mul', [x, slope])])]);
    },
  },

  leakyRelu: {
    value: 'x > 0.f ? x : p * x',
    gradient: 'x > 0.f ? g : p * g',
    onnx: (x, { node }, p) => node('LeakyRelu', [x], { alpha: { float: p } }),
  },
  clippedRelu: { value: 'x > p ? p : (x < 0.f ? 0.f : x)', gradient: 'y > 0.f ? (y < p ? g : 0.f) : 0.f', onnx: clip },
  thresholdedRelu: {
    value: 'x <= p ? 0.f : x',
    gradient: 'x > p ? g : 0.f',
    onnx: (x, { node }, p) => node('ThresholdedRelu', [x], { alpha: { float: p } }),
  },
  atMost: {
    value: 'x > p ? p : x',
    gradient: 'x > p ? 0.f : g',
    onnx: (x, { node, scalar }, p) => node('Min', [x, scalar(p)]),
  },
  times: { value: 'p * x', gradient: 'p * g', onnx: (x, { node, scalar }, p) => node('Mul', [x, scalar(p)]) },
  plus: { value: 'x + p', gradient: 'g', onnx: (x, { node, scalar }, p) => node('Add', [x, scalar(p)]) },
  /** 1 / sqrt(max(x, p)) */
  inverseRoot: {
    value: '1 / squareRoot(x < p ? p : x)',
    gradient: 'x < p ? 0.f : -0.5f * g * y * y * y',
    onnx: (x, { node, scalar }, p) => node('Reciprocal', [node('Sqrt', [node('Max', [x, scalar(p)])])]),
  },
  /** Turns uniform noise into a dropout mask for the rate `p`. */
  keptScale: { value: 'x >= p ? 1 / (1 - p) : 0.f', gradient: '0.f * g' },
} satisfies Record<string, Activation>;

export type ActivationName = keyof typeof DEFINITIONS;

export const ACTIVATIONS: Record<ActivationName, Activation> = DEFINITIONS;

/** The activations that have no setting. Only these can be fused into a convolution or a batch normalization. */
export const PLAIN_ACTIVATIONS = (Object.keys(ACTIVATIONS) as ActivationName[]).filter(
  (name) => !/\bp\b/.test(ACTIVATIONS[name].value),
);

export function isPlainActivation(name: unknown): name is ActivationName {
  return PLAIN_ACTIVATIONS.some((plain) => plain === name);
}

/** The integer code that identifies a plain activation in the CUDA kernels. 0 means none. */
export function activationCode(name: ActivationName | undefined): number {
  return name ? PLAIN_ACTIVATIONS.indexOf(name) + 1 : 0;
}

export interface ActivationAttributes {
  activation: ActivationName;
  /** The formulas' `p`. */
  parameter?: number;
}

export const activation = defineOp<ActivationAttributes>()({
  name: 'activation',
  inferShape: ([input]) => [input],
  gradient: ({ inputs: [x], outputs: [y], activation, parameter }, g, graph) => [
    applyFormula(ACTIVATIONS[activation].gradient, { x, y, g }, graph, parameter),
  ],
  toOnnx({ inputs: [input], outputs: [output], activation, parameter = 0 }, onnx) {
    const operator = ACTIVATIONS[activation].onnx;
    if (!operator) throw new Error(`${activation} is used only in training`);
    const layout = onnx.layoutOf(input);
    const x = onnx.read(input, layout);
    onnx.write(output, typeof operator === 'string' ? onnx.node(operator, [x]) : operator(x, onnx, parameter), layout);
  },
});
