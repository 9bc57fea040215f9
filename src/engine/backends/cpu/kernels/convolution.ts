// Convolution of an input that is already padded. A dense layer is the case of one pixel and a 1 x 1 window.
//
// One row of the window covers a `run` of windowWidth * inChannels consecutive inputs.
//   kernel   [windowHeight, run, outChannels]
//   flipped  [outChannels, windowHeight, run in whole vectors], as is the kernel's gradient
//   origins  for each output pixel, the offset of its window in the input
import { FLOAT, Geometry, VECTOR, wholeVectors } from './geometry';
import { addTerms, addTermsByLine, appendTerm, TERM } from './terms';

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
      for (let c = 0; c < inChannels; c++, input += FLOAT, row += outBytes) end = appendTerm(end, input, row);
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
        end = appendTerm(end, gradient + at, image + load<usize>(origins + source * FLOAT));
      }
    }
    addTermsByLine(sums + channel * g.windowHeight * run * FLOAT, run, g.windowHeight, terms, end, input, lineBytes);
  }
}

/**
 * One sample, whose `gradient` and `winners` are as for `kernelGradient`. Each output pixel gets a list of terms:
 * `terms` has room for one more than its channels, and `ends` for an address.
 */
export function inputGradient(
  g: Geometry,
  gradient: usize,
  pixels: i32,
  winners: usize,
  origins: usize,
  flipped: usize,
  sums: usize,
  terms: usize,
  ends: usize,
): void {
  const lineBytes: usize = g.inWidth * g.inChannels * FLOAT;
  const run = g.windowWidth * g.inChannels;
  const runBytes: usize = wholeVectors(run) * FLOAT;
  const channelBytes: usize = g.windowHeight * runBytes;
  const outChannels = g.outChannels;
  const listBytes: usize = (outChannels + 1) * TERM;
  const outPixels = g.outHeight * g.outWidth;
  for (let pixel = 0; pixel < outPixels; pixel++) store<usize>(ends + pixel * FLOAT, terms + pixel * listBytes);
  for (let pixel = 0, at: usize = 0; pixel < pixels; pixel++) {
    for (let c = 0; c < outChannels; c++, at += FLOAT) {
      const end = ends + (winners ? load<i32>(winners + at) : pixel) * FLOAT;
      store<usize>(end, appendTerm(load<usize>(end), gradient + at, c * channelBytes));
    }
  }

  memory.fill(sums, 0, g.inHeight * lineBytes);
  for (let ky = 0; ky < g.windowHeight; ky++) {
    for (let pixel = 0; pixel < outPixels; pixel++) {
      const line = sums + load<usize>(origins + pixel * FLOAT) + ky * lineBytes;
      addTerms(line, run, terms + pixel * listBytes, load<usize>(ends + pixel * FLOAT), flipped + ky * runBytes);
    }
  }
}
