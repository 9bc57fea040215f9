// Each function takes one sample.
import { FLOAT, Geometry, VECTOR } from './geometry';

/** `winners` gets the input pixel of each maximum. Lanes past the last channel are overwritten by the next pixel. */
export function maxPool(g: Geometry, input: usize, output: usize, winners: usize): void {
  const pixelBytes: usize = g.inChannels * FLOAT;
  const inWidth = g.inWidth;
  for (let y = 0; y < g.outHeight; y++) {
    const top = windowTop(g, y);
    const bottom = windowBottom(g, y);
    for (let x = 0; x < g.outWidth; x++, output += pixelBytes, winners += pixelBytes) {
      const left = windowLeft(g, x);
      const right = windowRight(g, x);
      if (bottom - top === 2 && right - left === 2) {
        maxOfFour(input, top * inWidth + left, inWidth, pixelBytes, output, winners);
        continue;
      }
      for (let at: usize = 0; at < pixelBytes; at += VECTOR) {
        let winner = i32x4.splat(top * inWidth + left);
        let best = v128.load(input + (top * inWidth + left) * pixelBytes + at);
        for (let row = top; row < bottom; row++) {
          for (let pixel = row * inWidth + left; pixel < row * inWidth + right; pixel++) {
            const value = v128.load(input + pixel * pixelBytes + at);
            winner = v128.bitselect(i32x4.splat(pixel), winner, f32x4.gt(value, best));
            best = f32x4.pmax(best, value);
          }
        }
        v128.store(output + at, best);
        v128.store(winners + at, winner);
      }
    }
  }
}

/** The usual 2 x 2 window, whose first pixel is `corner`. A comparison that holds gives -1. */
function maxOfFour(input: usize, corner: i32, inWidth: i32, pixelBytes: usize, output: usize, winners: usize): void {
  const upperPixel = i32x4.splat(corner);
  const lowerPixel = i32x4.splat(corner + inWidth);
  for (let at: usize = 0; at < pixelBytes; at += VECTOR) {
    const upperAt = input + corner * pixelBytes + at;
    const lowerAt = upperAt + inWidth * pixelBytes;
    const upperLeft = v128.load(upperAt);
    const lowerLeft = v128.load(lowerAt);
    const upper = f32x4.pmax(upperLeft, v128.load(upperAt + pixelBytes));
    const lower = f32x4.pmax(lowerLeft, v128.load(lowerAt + pixelBytes));
    const upperWinner = i32x4.sub(upperPixel, f32x4.gt(upper, upperLeft));
    const lowerWinner = i32x4.sub(lowerPixel, f32x4.gt(lower, lowerLeft));
    v128.store(output + at, f32x4.pmax(upper, lower));
    v128.store(winners + at, v128.bitselect(lowerWinner, upperWinner, f32x4.gt(lower, upper)));
  }
}

export function maxPoolBackward(g: Geometry, gradient: usize, winners: usize, sums: usize): void {
  const pixelBytes: usize = g.inChannels * FLOAT;
  memory.fill(sums, 0, g.inHeight * g.inWidth * pixelBytes);
  for (let pixel = 0; pixel < g.outHeight * g.outWidth; pixel++, gradient += pixelBytes, winners += pixelBytes) {
    for (let at: usize = 0; at < pixelBytes; at += FLOAT) {
      const sum = sums + load<i32>(winners + at) * pixelBytes + at;
      store<f32>(sum, load<f32>(sum) + load<f32>(gradient + at));
    }
  }
}

export function averagePool(g: Geometry, input: usize, output: usize): void {
  memory.fill(output, 0, g.outHeight * g.outWidth * g.inChannels * FLOAT);
  spreadOverWindows(g, input, output, true);
}

export function averagePoolBackward(g: Geometry, gradient: usize, sums: usize): void {
  memory.fill(sums, 0, g.inHeight * g.inWidth * g.inChannels * FLOAT);
  spreadOverWindows(g, sums, gradient, false);
}

/** Adds each window's pixels to its pooled pixel, or the reverse, divided by the window's area. */
function spreadOverWindows(g: Geometry, image: usize, pooled: usize, towardsPooled: bool): void {
  const pixelBytes: usize = g.inChannels * FLOAT;
  for (let y = 0; y < g.outHeight; y++) {
    for (let x = 0; x < g.outWidth; x++, pooled += pixelBytes) {
      const area = f32((windowBottom(g, y) - windowTop(g, y)) * (windowRight(g, x) - windowLeft(g, x)));
      for (let row = windowTop(g, y); row < windowBottom(g, y); row++) {
        for (let column = windowLeft(g, x); column < windowRight(g, x); column++) {
          const pixel = image + (row * g.inWidth + column) * pixelBytes;
          const from = towardsPooled ? pixel : pooled;
          const to = towardsPooled ? pooled : pixel;
          for (let at: usize = 0; at < pixelBytes; at += FLOAT) {
            store<f32>(to + at, load<f32>(to + at) + load<f32>(from + at) / area);
          }
        }
      }
    }
  }
}

function windowTop(g: Geometry, y: i32): i32 {
  return max(y * g.strideY - g.padTop, 0);
}

function windowBottom(g: Geometry, y: i32): i32 {
  return min(y * g.strideY - g.padTop + g.windowHeight, g.inHeight);
}

function windowLeft(g: Geometry, x: i32): i32 {
  return max(x * g.strideX - g.padLeft, 0);
}

function windowRight(g: Geometry, x: i32): i32 {
  return min(x * g.strideX - g.padLeft + g.windowWidth, g.inWidth);
}
