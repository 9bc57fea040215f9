import { type TensorSpec, weightCount } from '../../model/plan.js';
import { ADAM, biasCorrections, type Recipe, SGD_MOMENTUM } from '../../recipe/recipe.js';
import type { Batch, ReplicaState } from '../backend.js';

/** Updates `state` from a step's summed gradients and statistics. The binding has no AdamW, so this runs on the host. */
export function update(
  state: ReplicaState,
  sums: Float32Array,
  tensors: readonly TensorSpec[],
  { optimizer, weightDecay }: Recipe,
  { step, learningRate }: Batch,
): void {
  const gradient = sums.subarray(0, weightCount(tensors, 'trained'));
  if (optimizer === 'sgd') sgd(state, gradient, learningRate, weightDecay);
  else adamW(state, gradient, learningRate, weightDecay, step);
  const { weights } = state;
  for (const { role, offset, size, momentum = 0 } of tensors) {
    if (role !== 'statistic') continue;
    for (let i = offset; i < offset + size; i++) weights[i] = momentum * weights[i] + (1 - momentum) * sums[i];
  }
}

function adamW(state: ReplicaState, gradient: Float32Array, rate: number, decay: number, step: number): void {
  const { weights, firstMoment, secondMoment } = state;
  const { beta1, beta2, epsilon } = ADAM;
  const [firstCorrection, secondCorrection] = biasCorrections(step);
  const [shrink, stepSize, secondGain] = [1 - rate * decay, rate / firstCorrection, 1 / secondCorrection];
  for (let i = 0; i < gradient.length; i++) {
    const first = flushTiny(beta1 * firstMoment[i] + (1 - beta1) * gradient[i]);
    const second = flushTiny(beta2 * secondMoment[i] + (1 - beta2) * gradient[i] * gradient[i]);
    firstMoment[i] = first;
    secondMoment[i] = second;
    weights[i] = weights[i] * shrink - (stepSize * first) / (Math.sqrt(second * secondGain) + epsilon);
  }
}

function sgd({ weights, firstMoment }: ReplicaState, gradient: Float32Array, rate: number, decay: number): void {
  for (let i = 0; i < gradient.length; i++) {
    firstMoment[i] = flushTiny(SGD_MOMENTUM * firstMoment[i] + gradient[i] + decay * weights[i]);
    weights[i] -= rate * firstMoment[i];
  }
}

/** A dead unit's moments would decay into denormal numbers, which are slow. */
function flushTiny(value: number): number {
  return Math.abs(value) < 1e-30 ? 0 : value;
}
