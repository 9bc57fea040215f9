// Values are [rows, channels], with a row for each pixel of each sample. Sums over rows are in double precision.
// `scratch` has room for two doubles a channel.
import { FLOAT } from './geometry';

const PAIR: usize = 16;

/** Each channel's mean and biased variance. */
export function measureBatch(
  input: usize,
  rows: i32,
  channels: i32,
  mean: usize,
  variance: usize,
  scratch: usize,
): void {
  sumProducts(input, input, rows, channels, scratch);
  for (let c = 0; c < channels; c++) {
    const average = load<f64>(scratch + c * PAIR) / rows;
    store<f32>(mean + c * FLOAT, f32(average));
    store<f32>(variance + c * FLOAT, f32(max(load<f64>(scratch + c * PAIR, 8) / rows - average * average, 0)));
  }
}

export function batchNormalize(
  input: usize,
  output: usize,
  rows: i32,
  channels: i32,
  mean: usize,
  variance: usize,
  gain: usize,
  offset: usize,
  epsilon: f32,
): void {
  const rowBytes: usize = channels * FLOAT;
  const smoothing = f32x4.splat(epsilon);
  // Lanes past the last channel are overwritten by the next row.
  for (let row = 0; row < rows; row++, input += rowBytes, output += rowBytes) {
    for (let at: usize = 0; at < rowBytes; at += 4 * FLOAT) {
      const scale = f32x4.div(v128.load(gain + at), f32x4.sqrt(f32x4.add(v128.load(variance + at), smoothing)));
      const centred = f32x4.sub(v128.load(input + at), v128.load(mean + at));
      v128.store(output + at, f32x4.add(f32x4.mul(centred, scale), v128.load(offset + at)));
    }
  }
}

/** Writes the gradients of gain and offset, and unless `result` is 0, the input's. */
export function batchNormBackward(
  input: usize,
  gradient: usize,
  result: usize,
  rows: i32,
  channels: i32,
  mean: usize,
  variance: usize,
  gain: usize,
  epsilon: f32,
  ownStatistics: bool,
  gainGradient: usize,
  offsetGradient: usize,
  scratch: usize,
): void {
  sumProducts(gradient, input, rows, channels, scratch);
  for (let c = 0; c < channels; c++) {
    const sums = scratch + c * PAIR;
    const inverseDeviation = 1 / sqrt(f64(load<f32>(variance + c * FLOAT) + epsilon));
    const offsetSum = load<f64>(sums);
    const gainSum = (load<f64>(sums, 8) - offsetSum * load<f32>(mean + c * FLOAT)) * inverseDeviation;
    store<f32>(gainGradient + c * FLOAT, f32(gainSum));
    store<f32>(offsetGradient + c * FLOAT, f32(offsetSum));
    // The sums' place now takes the three factors of the loop below.
    store<f32>(sums, f32(inverseDeviation * load<f32>(gain + c * FLOAT)), 0);
    store<f32>(sums, ownStatistics ? f32(offsetSum / rows) : 0, 4);
    store<f32>(sums, ownStatistics ? f32((gainSum * inverseDeviation) / rows) : 0, 8);
  }
  for (let row = 0, at: usize = 0; result && row < rows; row++) {
    for (let c = 0; c < channels; c++, at += FLOAT) {
      const factors = scratch + c * PAIR;
      const throughStatistics =
        load<f32>(factors, 4) + load<f32>(factors, 8) * (load<f32>(input + at) - load<f32>(mean + c * FLOAT));
      store<f32>(result + at, load<f32>(factors, 0) * (load<f32>(gradient + at) - throughStatistics));
    }
  }
}

/** For each channel, the sums of `a` and of `a * b`. */
function sumProducts(a: usize, b: usize, rows: i32, channels: i32, sums: usize): void {
  memory.fill(sums, 0, channels * PAIR);
  for (let row = 0, at: usize = 0; row < rows; row++) {
    for (let pair = sums; pair < sums + channels * PAIR; pair += PAIR, at += FLOAT) {
      const value = f64(load<f32>(a + at));
      store<f64>(pair, load<f64>(pair) + value);
      store<f64>(pair, load<f64>(pair, 8) + value * load<f32>(b + at), 8);
    }
  }
}
