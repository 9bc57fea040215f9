// Math here is AssemblyScript's own, compiled into the module, so it rounds the same on every machine.
import { FLOAT, VECTOR } from './geometry';

enum Activation {
  Relu,
  Gelu,
  Tanh,
  Sigmoid,
}

const INVERSE_SQRT_2_PI = 0.3989422804014327;

export function activate(kind: Activation, input: usize, output: usize, count: i32): void {
  const bytes: usize = count * FLOAT;
  if (kind === Activation.Relu) {
    const zero = f32x4.splat(0);
    for (let at: usize = 0; at < bytes; at += VECTOR) v128.store(output + at, f32x4.pmax(v128.load(input + at), zero));
    return;
  }
  for (let at: usize = 0; at < bytes; at += FLOAT) {
    const x = f64(load<f32>(input + at));
    if (kind === Activation.Gelu) store<f32>(output + at, f32(x * normalCdf(x)));
    else store<f32>(output + at, f32(kind === Activation.Tanh ? Math.tanh(x) : 1 / (1 + Math.exp(-x))));
  }
}

export function activateBackward(
  kind: Activation,
  input: usize,
  output: usize,
  gradient: usize,
  result: usize,
  count: i32,
): void {
  const bytes: usize = count * FLOAT;
  if (kind === Activation.Relu) {
    for (let at: usize = 0; at < bytes; at += VECTOR) {
      v128.store(result + at, v128.and(v128.load(gradient + at), f32x4.gt(v128.load(output + at), f32x4.splat(0))));
    }
    return;
  }
  for (let at: usize = 0; at < bytes; at += FLOAT) {
    const x = f64(load<f32>(input + at));
    const y = f64(load<f32>(output + at));
    let slope = kind === Activation.Tanh ? 1 - y * y : y * (1 - y);
    if (kind === Activation.Gelu) slope = normalCdf(x) + x * normalDensity(x);
    store<f32>(result + at, f32(slope) * load<f32>(gradient + at));
  }
}

function normalDensity(x: f64): f64 {
  return INVERSE_SQRT_2_PI * Math.exp((-x * x) / 2);
}

/** Abramowitz and Stegun's formula 26.2.17, within 7.5e-8. */
function normalCdf(x: f64): f64 {
  const t = 1 / (1 + 0.2316419 * abs(x));
  const series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const tail = normalDensity(x) * series;
  return x > 0 ? 1 - tail : tail;
}

/** One sample, whose stream is `key`. The same call masks its gradient. */
export function dropOut(input: usize, output: usize, count: i32, key: u32, rate: f32): void {
  const gain: f32 = 1 / (1 - rate);
  for (let i = 0; i < count; i++) {
    store<f32>(output + i * FLOAT, uniform(key, i) >= rate ? load<f32>(input + i * FLOAT) * gain : 0);
  }
}

/** The engine's `uniform`, of random.ts. */
function uniform(key: u32, index: u32): f32 {
  let bits: u32 = key + (index + 1) * 0x9e3779b9;
  bits = (bits ^ (bits >>> 16)) * 0x85ebca6b;
  bits = (bits ^ (bits >>> 13)) * 0xc2b2ae35;
  return f32((bits ^ (bits >>> 16)) >>> 8) / f32(1 << 24);
}
