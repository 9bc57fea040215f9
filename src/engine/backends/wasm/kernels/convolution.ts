// Convolution of an input that is already padded. A dense layer is the case of one pixel and a 1 x 1 window.
//
// One row of the window covers a `run` of windowWidth * inChannels consecutive inputs.
//   kernel   [windowHeight, run, outChannels]
//   flipped  [outChannels, windowHeight, run in whole vectors], as is the kernel's gradient
//   origins  for each output pixel, the offset of its window in the input
import { FLOAT, Geometry, VECTOR, wholeVectors } from './geometry';
import { addTerms, appendTerm, multiplyAdd } from './terms';

/** One sample, skipping inputs that are zero. `starts` has room for an address for each input pixel, and one more. */
export function convolveSparse(
  g: Geometry,
  input: usize,
  kernel: usize,
  bias: usize,
  output: usize,
  terms: usize,
  starts: usize,
): void {
  const inWidth = g.inWidth;
  const inChannels = g.inChannels;
  const outBytes: usize = g.outChannels * FLOAT;
  let end = terms;
  let start = starts;
  for (let y = 0; y < g.inHeight; y++) {
    for (let x = 0, row: usize = 0; x < inWidth; x++, start += FLOAT) {
      store<usize>(start, end);
      for (let c = 0; c < inChannels; c++, input += FLOAT, row += outBytes)
        end = appendTerm(end, load<f32>(input), row);
    }
  }
  store<usize>(start, end);

  for (let pixel = 0; pixel < g.outHeight * g.outWidth; pixel++) {
    for (let at: usize = 0; at < outBytes; at += VECTOR)
      v128.store(output + pixel * outBytes + at, v128.load(bias + at));
  }
  // One window row at a time, so that its part of the kernel stays in the first-level cache.
  for (let ky = 0; ky < g.windowHeight; ky++) {
    for (let y = 0, sums = output; y < g.outHeight; y++) {
      for (let x = 0; x < g.outWidth; x++, sums += outBytes) {
        const left = x * g.strideX;
        const run = starts + ((y * g.strideY + ky) * inWidth + left) * FLOAT;
        // Terms count kernel rows from the image's left edge, not the window's.
        const rows = kernel + (ky * g.windowWidth - left) * inChannels * outBytes;
        addTerms(sums, g.outChannels, load<usize>(run), load<usize>(run + g.windowWidth * FLOAT), rows);
      }
    }
  }
}

/**
 * One sample of one channel, at a stride of 1, in tiles of 4 pixels by 8 channels. `outChannels` is a multiple of 8,
 * and `taps` has the offset from the window's origin of each of the kernel's rows. A tile that overruns its line
 * is overwritten by the next.
 */
export function convolveImage(g: Geometry, input: usize, kernel: usize, bias: usize, output: usize, taps: usize): void {
  const outBytes: usize = g.outChannels * FLOAT;
  const tapsEnd = taps + g.windowHeight * g.windowWidth * FLOAT;
  for (let y = 0; y < g.outHeight; y++) {
    for (let x = 0; x < g.outWidth; x += 4) {
      const window = input + (y * g.inWidth + x) * FLOAT;
      const sums = output + (y * g.outWidth + x) * outBytes;
      for (let at: usize = 0; at < outBytes; at += 2 * VECTOR) {
        convolveTile(window, taps, tapsEnd, kernel + at, bias + at, sums + at, outBytes);
      }
    }
  }
}

function convolveTile(
  window: usize,
  taps: usize,
  tapsEnd: usize,
  row: usize,
  bias: usize,
  output: usize,
  outBytes: usize,
): void {
  let low0 = v128.load(bias);
  let low1 = low0;
  let low2 = low0;
  let low3 = low0;
  let high0 = v128.load(bias, 16);
  let high1 = high0;
  let high2 = high0;
  let high3 = high0;
  for (let tap = taps; tap < tapsEnd; tap += FLOAT, row += outBytes) {
    const pixels = window + load<usize>(tap);
    const low = v128.load(row);
    const high = v128.load(row, 16);
    const value0 = v128.load32_splat(pixels, 0);
    low0 = multiplyAdd(low0, value0, low);
    high0 = multiplyAdd(high0, value0, high);
    const value1 = v128.load32_splat(pixels, 4);
    low1 = multiplyAdd(low1, value1, low);
    high1 = multiplyAdd(high1, value1, high);
    const value2 = v128.load32_splat(pixels, 8);
    low2 = multiplyAdd(low2, value2, low);
    high2 = multiplyAdd(high2, value2, high);
    const value3 = v128.load32_splat(pixels, 12);
    low3 = multiplyAdd(low3, value3, low);
    high3 = multiplyAdd(high3, value3, high);
  }
  storePair(output, low0, high0);
  storePair(output + outBytes, low1, high1);
  storePair(output + 2 * outBytes, low2, high2);
  storePair(output + 3 * outBytes, low3, high3);
}

function storePair(to: usize, low: v128, high: v128): void {
  v128.store(to, low);
  v128.store(to, high, 16);
}

/**
 * Adds `samples` samples to the kernel's gradient. `gradient` is [samples, pixels, outChannels]. After a max-pool
 * its pixels are the pooled ones, and `winners`, of the same shape, names the output pixel of each; else that is 0.
 */
export function kernelGradient(
  g: Geometry,
  samples: i32,
  input: usize,
  gradient: usize,
  pixels: i32,
  winners: usize,
  origins: usize,
  sums: usize,
  terms: usize,
): void {
  const lineBytes: usize = g.inWidth * g.inChannels * FLOAT;
  const sampleBytes: usize = g.inHeight * lineBytes;
  const outBytes: usize = g.outChannels * FLOAT;
  const run = wholeVectors(g.windowWidth * g.inChannels);
  for (let channel = 0; channel < g.outChannels; channel++) {
    let end = terms;
    for (let sample = 0, at = channel * FLOAT; sample < samples; sample++) {
      const image = sample * sampleBytes;
      for (let pixel = 0; pixel < pixels; pixel++, at += outBytes) {
        const source = winners ? load<i32>(winners + at) : pixel;
        end = appendTerm(end, load<f32>(gradient + at), image + load<usize>(origins + source * FLOAT));
      }
    }
    for (let ky = 0; ky < g.windowHeight; ky++, sums += run * FLOAT) {
      addTerms(sums, run, terms, end, input + ky * lineBytes);
    }
  }
}

/** One sample. `gradient` is [outHeight, outWidth, outChannels]. */
export function inputGradient(
  g: Geometry,
  gradient: usize,
  flipped: usize,
  origins: usize,
  sums: usize,
  terms: usize,
): void {
  const lineBytes: usize = g.inWidth * g.inChannels * FLOAT;
  const run = g.windowWidth * g.inChannels;
  const runBytes: usize = wholeVectors(run) * FLOAT;
  const channelBytes: usize = g.windowHeight * runBytes;
  const outChannels = g.outChannels;
  memory.fill(sums, 0, g.inHeight * lineBytes);
  for (let pixel = 0; pixel < g.outHeight * g.outWidth; pixel++) {
    let end = terms;
    for (let c = 0; c < outChannels; c++, gradient += FLOAT)
      end = appendTerm(end, load<f32>(gradient), c * channelBytes);
    if (end === terms) continue;
    const window = sums + load<usize>(origins + pixel * FLOAT);
    for (let ky = 0; ky < g.windowHeight; ky++)
      addTerms(window + ky * lineBytes, run, terms, end, flipped + ky * runBytes);
  }
}
