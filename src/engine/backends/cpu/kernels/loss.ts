import { FLOAT } from './geometry';

/** Returns one sample's smoothed loss, and writes `weight` times its gradient. */
export function crossEntropy(
  logits: usize,
  classes: i32,
  label: i32,
  smoothing: f64,
  weight: f64,
  gradient: usize,
): f64 {
  let largest = f64(load<f32>(logits));
  for (let c = 1; c < classes; c++) largest = max(largest, f64(load<f32>(logits + c * FLOAT)));
  let sum = 0.0;
  for (let c = 0; c < classes; c++) sum += Math.exp(load<f32>(logits + c * FLOAT) - largest);
  const logSum = Math.log(sum);
  let loss = 0.0;
  for (let c = 0; c < classes; c++) {
    const logProbability = load<f32>(logits + c * FLOAT) - largest - logSum;
    const target = smoothing / classes + (c === label ? 1 - smoothing : 0);
    loss -= target * logProbability;
    store<f32>(gradient + c * FLOAT, f32(flushTiny((Math.exp(logProbability) - target) * weight)));
  }
  return loss;
}

/** Keeps denormal numbers, which are many times slower, out of the backward pass. */
function flushTiny(value: f64): f64 {
  return abs(value) < 1e-20 ? 0 : value;
}
