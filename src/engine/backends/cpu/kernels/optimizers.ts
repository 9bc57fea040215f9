// The rules of recipe/optimizers.ts, under its names. They work in whole vectors, so they put back what follows the
// last trained weight.
import { FLOAT, VECTOR } from './geometry';
import { multiplyAdd } from './terms';

/** weights = weights * shrink - stepSize * first / (sqrt(second * secondGain) + epsilon) */
export function adamw(
  weights: usize,
  gradient: usize,
  firstMoment: usize,
  secondMoment: usize,
  count: i32,
  beta1: f32,
  rest1: f32,
  beta2: f32,
  rest2: f32,
  epsilon: f32,
  shrink: f32,
  stepSize: f32,
  secondGain: f32,
): void {
  const bytes: usize = count * FLOAT;
  const following = v128.load(weights + bytes);
  let at: usize = 0;
  do {
    const slope = v128.load(gradient + at);
    const first = blend(v128.load(firstMoment + at), slope, beta1, rest1);
    const second = blend(v128.load(secondMoment + at), f32x4.mul(slope, slope), beta2, rest2);
    v128.store(firstMoment + at, first);
    v128.store(secondMoment + at, second);
    const deviation = f32x4.add(f32x4.sqrt(scale(second, secondGain)), f32x4.splat(epsilon));
    const change = f32x4.div(scale(first, stepSize), deviation);
    v128.store(weights + at, f32x4.sub(scale(v128.load(weights + at), shrink), change));
    at += VECTOR;
  } while (at < bytes);
  v128.store(weights + bytes, following);
}

export function sgd(
  weights: usize,
  gradient: usize,
  firstMoment: usize,
  count: i32,
  momentum: f32,
  decay: f32,
  rate: f32,
): void {
  const bytes: usize = count * FLOAT;
  const following = v128.load(weights + bytes);
  let at: usize = 0;
  do {
    const weight = v128.load(weights + at);
    const slope = multiplyAdd(v128.load(gradient + at), weight, f32x4.splat(decay));
    const velocity = flushTiny(multiplyAdd(slope, v128.load(firstMoment + at), f32x4.splat(momentum)));
    v128.store(firstMoment + at, velocity);
    v128.store(weights + at, f32x4.sub(weight, scale(velocity, rate)));
    at += VECTOR;
  } while (at < bytes);
  v128.store(weights + bytes, following);
}

function scale(values: v128, factor: f32): v128 {
  return f32x4.mul(values, f32x4.splat(factor));
}

function blend(average: v128, value: v128, beta: f32, rest: f32): v128 {
  return flushTiny(f32x4.add(scale(average, beta), scale(value, rest)));
}

/** A dead unit's moments would decay into denormal numbers, which are many times slower, and stay there. */
function flushTiny(values: v128): v128 {
  return v128.andnot(values, f32x4.lt(f32x4.abs(values), f32x4.splat(1e-30)));
}
