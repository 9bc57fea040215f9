// The optimizers and gradient clipping (as PyTorch's clip_grad_norm_).

import { integerPower } from '../core/math.js';
import type { TensorSpec } from '../graph/weights.js';

/** An update rule's scalar arguments for one step, by name. */
export type Scalars = Record<string, number>;

interface Optimizer<Vector extends string = string, Numbers extends Scalars = Scalars> {
  /**
   * The optimizer's state. Each vector has one value for each trained weight, starts at zero, and is stored in
   * checkpoints under its name.
   */
  vectors: readonly Vector[];
  /** The default peak learning rate, if the model's own does not suit this optimizer. */
  learningRate?: number;
  weightDecay: number;
  /** `step` counts from 1. */
  scalars(now: { step: number; learningRate: number; weightDecay: number }): Numbers;
  /**
   * C statements that update one `weight` and its state from its `gradient` and the scalars. The build compiles them for the
   * CPU and for CUDA. They may call squareRoot and flushTiny.
   */
  rule: string[];
  /** The same rule in plain JavaScript, which `tensorflow` runs. */
  apply(vectors: Record<Vector | 'weights' | 'gradient', Float32Array>, scalars: Numbers): void;
}

export const ADAM = { beta1: 0.9, beta2: 0.999, epsilon: 1e-8 } as const;

const adamw = defineOptimizer({
  vectors: ['firstMoment', 'secondMoment'],
  weightDecay: 0.01,
  scalars: ({ step, learningRate, weightDecay }) => ({
    // A spread would take 5 µs, and a GPU's step can take 30.
    beta1: ADAM.beta1,
    beta2: ADAM.beta2,
    epsilon: ADAM.epsilon,
    oneMinusBeta1: 1 - ADAM.beta1,
    oneMinusBeta2: 1 - ADAM.beta2,
    decayFactor: 1 - learningRate * weightDecay,
    stepSize: learningRate / (1 - integerPower(ADAM.beta1, step)),
    secondMomentCorrection: 1 / (1 - integerPower(ADAM.beta2, step)),
  }),
  rule: [
    'firstMoment = flushTiny(firstMoment * beta1 + gradient * oneMinusBeta1);',
    'secondMoment = flushTiny(secondMoment * beta2 + gradient * gradient * oneMinusBeta2);',
    'weight = weight * decayFactor - firstMoment * stepSize / (squareRoot(secondMoment * secondMomentCorrection) + epsilon);',
  ],
  apply({ weights, gradient, firstMoment, secondMoment }, scalars) {
    const { beta1, oneMinusBeta1, beta2, oneMinusBeta2, epsilon, decayFactor, stepSize, secondMomentCorrection } =
      scalars;
    for (let i = 0; i < firstMoment.length; i++) {
      const first = flushTiny(beta1 * firstMoment[i] + oneMinusBeta1 * gradient[i]);
      const second = flushTiny(beta2 * secondMoment[i] + oneMinusBeta2 * gradient[i] * gradient[i]);
      firstMoment[i] = first;
      secondMoment[i] = second;
      weights[i] =
        weights[i] * decayFactor - (stepSize * first) / (Math.sqrt(second * secondMomentCorrection) + epsilon);
    }
  },
});

const sgd = defineOptimizer({
  vectors: ['firstMoment'],
  learningRate: 0.1,
  // SGD adds weight decay to the gradient, so AdamW's default would be far too strong.
  weightDecay: 0.0005,
  scalars: ({ learningRate, weightDecay }) => ({ momentum: 0.9, decay: weightDecay, rate: learningRate }),
  rule: [
    'firstMoment = flushTiny(gradient + weight * decay + firstMoment * momentum);',
    'weight -= firstMoment * rate;',
  ],
  apply({ weights, gradient, firstMoment: velocity }, { momentum, decay, rate }) {
    for (let i = 0; i < velocity.length; i++) {
      velocity[i] = flushTiny(momentum * velocity[i] + gradient[i] + decay * weights[i]);
      weights[i] -= rate * velocity[i];
    }
  },
});

export const OPTIMIZERS = { adamw, sgd };

export type OptimizerName = keyof typeof OPTIMIZERS;

/** The vectors that a replica needs in order to resume after a step. */
export function stateVectors(name: OptimizerName): string[] {
  return ['weights', ...OPTIMIZERS[name].vectors];
}

/** In the order in which the kernels take them. */
export function scalarNames(name: OptimizerName): string[] {
  return Object.keys(OPTIMIZERS[name].scalars({ step: 1, learningRate: 0, weightDecay: 0 }));
}

/** Updates batch normalization's moving statistics. The batch's statistics are in `gradient`, at the same offsets. */
export function moveStatistics(tensors: readonly TensorSpec[], weights: Float32Array, gradient: Float32Array): void {
  for (const { role, offset, size, momentum = 0 } of tensors) {
    if (role !== 'statistic') continue;
    for (let i = offset; i < offset + size; i++) weights[i] = momentum * weights[i] + (1 - momentum) * gradient[i];
  }
}

function defineOptimizer<const Vector extends string, Numbers extends Scalars>(
  optimizer: Optimizer<Vector, Numbers>,
): Optimizer {
  return optimizer;
}

/** A dead unit's moments would decay into denormal numbers, which are slow. */
function flushTiny(value: number): number {
  return Math.abs(value) < 1e-30 ? 0 : value;
}

export const CLIP_EPSILON = 1e-6;

/** The clipping factor for a gradient with this sum of squares. */
export function clipGain(squares: number, clipNorm: number): number {
  return Math.min(1, clipNorm / (Math.sqrt(squares) + CLIP_EPSILON));
}

/** Returns a clipped copy of the first `trained` values, or `gradient` itself without `clipNorm`. */
export function clipped(gradient: Float32Array, trained: number, clipNorm: number | undefined): Float32Array {
  if (clipNorm === undefined) return gradient;
  const values = gradient.subarray(0, trained);
  const gain = clipGain(
    values.reduce((sum, value) => sum + value * value, 0),
    clipNorm,
  );
  return values.map((value) => value * gain);
}
