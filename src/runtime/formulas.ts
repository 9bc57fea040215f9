// The formulas of engine/graph/ops, which are C there. The types make each table complete.

import type { ActivationName } from '../engine/graph/ops/activation.js';
import type { OperatorName } from '../engine/graph/ops/elementwise.js';
import { SELU_FLOOR } from '../engine/graph/ops/noise.js';

const SELU_SCALE = 1.05070099;

const logistic = (x: number): number => 1 / (1 + Math.exp(-x));
const softplus = (x: number): number => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
const clampedTo = (x: number, limit: number): number => Math.min(Math.max(x, 0), limit);

/** Abramowitz and Stegun's formula 26.2.17, as in the CPU kernels. */
function normalCdf(x: number): number {
  const t = 1 / (1 + 0.2316419 * Math.abs(x));
  const series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const tail = 0.39894228 * Math.exp(-0.5 * x * x) * series;
  return x > 0 ? 1 - tail : tail;
}

export const ACTIVATION_FORMULAS: Record<ActivationName, (x: number, p: number) => number> = {
  relu: (x) => Math.max(x, 0),
  gelu: (x) => x * normalCdf(x),
  tanh: (x) => Math.tanh(x),
  sigmoid: logistic,
  relu6: (x) => clampedTo(x, 6),
  elu: (x) => (x > 0 ? x : Math.expm1(x)),
  selu: (x) => (x > 0 ? SELU_SCALE * x : -SELU_FLOOR * Math.expm1(x)),
  hard_sigmoid: (x) => clampedTo(0.2 * x + 0.5, 1),
  softplus,
  softsign: (x) => x / (1 + Math.abs(x)),
  swish: (x) => x * logistic(x),
  mish: (x) => x * Math.tanh(softplus(x)),
  gelu_new: (x) => x * logistic(x * (1.59576912 + 0.0713548163 * x * x)),
  leakyRelu: (x, p) => (x > 0 ? x : p * x),
  clippedRelu: clampedTo,
  thresholdedRelu: (x, p) => (x <= p ? 0 : x),
  atMost: (x, p) => Math.min(x, p),
  times: (x, p) => p * x,
  plus: (x, p) => x + p,
  inverseRoot: (x, p) => 1 / Math.sqrt(Math.max(x, p)),
  keptScale: (x, p) => (x >= p ? 1 / (1 - p) : 0),
};

export const OPERATOR_FORMULAS: Record<OperatorName, (x: number, y: number) => number> = {
  add: (x, y) => x + y,
  multiply: (x, y) => x * y,
  maximum: Math.max,
  minimum: Math.min,
};
