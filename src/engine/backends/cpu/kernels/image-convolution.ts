// A model's first convolution. Its input has one channel, so lists of terms would be too short to pay.
import { FLOAT, Geometry, VECTOR } from './geometry';
import { multiplyAdd } from './terms';

const TILE_PIXELS = 4;
const TILE_CHANNELS = 8;

/**
 * One sample of one channel, at a stride of 1, in tiles of 4 pixels by 8 channels. `outChannels` is a multiple of 8,
 * and `taps` has the offset from the window's origin of each of the kernel's rows. A tile that overruns its line
 * is overwritten by the next. Tiles that see only the colour of the first pixel all share one result.
 */
export function convolveImage(g: Geometry, input: usize, kernel: usize, bias: usize, output: usize, taps: usize): void {
  const outBytes: usize = g.outChannels * FLOAT;
  const tapsEnd = taps + g.windowHeight * g.windowWidth * FLOAT;
  let backgroundSums: usize = 0;
  for (let y = 0; y < g.outHeight; y++) {
    for (let x = 0; x < g.outWidth; x += TILE_PIXELS) {
      const window = input + (y * g.inWidth + x) * FLOAT;
      const sums = output + (y * g.outWidth + x) * outBytes;
      const background = isFlat(g, window, load<u32>(input));
      if (background && backgroundSums) {
        repeatPixel(backgroundSums, sums, outBytes);
        continue;
      }
      if (background) backgroundSums = sums;
      for (let at: usize = 0; at < outBytes; at += TILE_CHANNELS * FLOAT) {
        convolveTile(window, taps, tapsEnd, kernel + at, bias + at, sums + at, outBytes);
      }
    }
  }
}

/** Whether every pixel under a tile's four windows has these `bits`. */
function isFlat(g: Geometry, window: usize, bits: u32): bool {
  const lastVector = (g.windowWidth - 1) * FLOAT;
  let differences = i32x4.splat(0);
  for (let ky = 0; ky < g.windowHeight; ky++, window += g.inWidth * FLOAT) {
    for (let at = window + lastVector; at > window; at -= VECTOR) {
      differences = v128.or(differences, v128.xor(v128.load(at), i32x4.splat(bits)));
    }
    differences = v128.or(differences, v128.xor(v128.load(window), i32x4.splat(bits)));
  }
  return !v128.any_true(differences);
}

function repeatPixel(from: usize, to: usize, outBytes: usize): void {
  for (let at: usize = 0; at < outBytes; at += VECTOR) {
    const sums = v128.load(from + at);
    v128.store(to + at, sums);
    v128.store(to + at + outBytes, sums);
    v128.store(to + at + 2 * outBytes, sums);
    v128.store(to + at + 3 * outBytes, sums);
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
  let tap = taps;
  do {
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
    tap += FLOAT;
    row += outBytes;
  } while (tap < tapsEnd);
  storePair(output, low0, high0);
  storePair(output + outBytes, low1, high1);
  storePair(output + 2 * outBytes, low2, high2);
  storePair(output + 3 * outBytes, low3, high3);
}

function storePair(to: usize, low: v128, high: v128): void {
  v128.store(to, low);
  v128.store(to, high, 16);
}
