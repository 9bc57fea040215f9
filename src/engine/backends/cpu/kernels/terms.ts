// After ReLU and pooling, most activations and gradients are zero. So a matrix product is done as a list of terms,
// one for each value that is not: the value, and the offset of the row that it multiplies.
import { FLOAT, VECTOR } from './geometry';

export const TERM: usize = 8;

/** Appends the float at `from`, and returns the list's new end. Overwriting a zero is faster than a branch. */
export function appendTerm(end: usize, from: usize, offset: usize): usize {
  const bits = load<u32>(from);
  store<u32>(end, bits);
  store<usize>(end, offset, 4);
  return end + usize(bits !== 0) * TERM;
}

/** sums[0..width) += value * rows[offset + 0..width), for each term in order. */
export function addTerms(sums: usize, width: i32, first: usize, end: usize, rows: usize): void {
  if (first === end) return;
  const bytes: usize = width * FLOAT;
  let at: usize = 0;
  for (; at + 8 * VECTOR <= bytes; at += 8 * VECTOR) addEightVectors(sums + at, first, end, rows + at);
  if (bytes & (4 * VECTOR)) {
    addTile<u32>(sums + at, first, end, rows + at, 2 * VECTOR);
    at += 4 * VECTOR;
  }
  if (bytes & (2 * VECTOR)) {
    addTile<u16>(sums + at, first, end, rows + at, 0);
    at += 2 * VECTOR;
  }
  if (bytes & VECTOR) {
    addTile<u8>(sums + at, first, end, rows + at, 0);
    at += VECTOR;
  }
  for (; at < bytes; at += FLOAT) {
    let sum = load<f32>(sums + at);
    for (let term = first; term < end; term += TERM)
      sum += load<f32>(term) * load<f32>(rows + at + load<usize>(term, 4));
    store<f32>(sums + at, sum);
  }
}

/** `addTerms` for each of several `lines` of the rows, whose sums are consecutive. */
export function addTermsByLine(
  sums: usize,
  width: i32,
  lines: i32,
  first: usize,
  end: usize,
  rows: usize,
  lineBytes: usize,
): void {
  let line = 0;
  for (; width === 8 && first < end && line + 2 <= lines; line += 2) {
    addTile<u32>(sums + line * width * FLOAT, first, end, rows + line * lineBytes, lineBytes);
  }
  for (; line < lines; line++) addTerms(sums + line * width * FLOAT, width, first, end, rows + line * lineBytes);
}

export function multiplyAdd(sum: v128, a: v128, b: v128): v128 {
  return f32x4.add(sum, f32x4.mul(a, b));
}

/**
 * Holds `sizeof<Vectors>()` vectors of sums in registers: a type is the only constant that a function can take.
 * A row's second pair of vectors lies `gap` behind its first.
 */
function addTile<Vectors>(sums: usize, term: usize, end: usize, rows: usize, gap: usize): void {
  let s0 = v128.load(sums, 0);
  let s1 = sizeof<Vectors>() > 1 ? v128.load(sums, 16) : s0;
  let s2 = sizeof<Vectors>() > 2 ? v128.load(sums, 32) : s0;
  let s3 = sizeof<Vectors>() > 2 ? v128.load(sums, 48) : s0;
  do {
    const value = v128.load32_splat(term);
    const row = rows + load<usize>(term, 4);
    s0 = multiplyAdd(s0, value, v128.load(row, 0));
    if (sizeof<Vectors>() > 1) s1 = multiplyAdd(s1, value, v128.load(row, 16));
    if (sizeof<Vectors>() > 2) s2 = multiplyAdd(s2, value, v128.load(row + gap, 0));
    if (sizeof<Vectors>() > 2) s3 = multiplyAdd(s3, value, v128.load(row + gap, 16));
    term += TERM;
  } while (term < end);
  v128.store(sums, s0, 0);
  if (sizeof<Vectors>() > 1) v128.store(sums, s1, 16);
  if (sizeof<Vectors>() > 2) v128.store(sums, s2, 32);
  if (sizeof<Vectors>() > 2) v128.store(sums, s3, 48);
}

/** V8 does all the loads of a block first, and eight would not fit beside the sums. So the loop's exit splits them. */
function addEightVectors(sums: usize, term: usize, end: usize, rows: usize): void {
  let s0 = v128.load(sums, 0);
  let s1 = v128.load(sums, 16);
  let s2 = v128.load(sums, 32);
  let s3 = v128.load(sums, 48);
  let s4 = v128.load(sums, 64);
  let s5 = v128.load(sums, 80);
  let s6 = v128.load(sums, 96);
  let s7 = v128.load(sums, 112);
  while (true) {
    const value = v128.load32_splat(term);
    const row = rows + load<usize>(term, 4);
    s0 = multiplyAdd(s0, value, v128.load(row, 0));
    s1 = multiplyAdd(s1, value, v128.load(row, 16));
    s2 = multiplyAdd(s2, value, v128.load(row, 32));
    s3 = multiplyAdd(s3, value, v128.load(row, 48));
    term += TERM;
    if (term >= end) {
      v128.store(sums, s0, 0);
      v128.store(sums, s1, 16);
      v128.store(sums, s2, 32);
      v128.store(sums, s3, 48);
      v128.store(sums, multiplyAdd(s4, value, v128.load(row, 64)), 64);
      v128.store(sums, multiplyAdd(s5, value, v128.load(row, 80)), 80);
      v128.store(sums, multiplyAdd(s6, value, v128.load(row, 96)), 96);
      v128.store(sums, multiplyAdd(s7, value, v128.load(row, 112)), 112);
      return;
    }
    s4 = multiplyAdd(s4, value, v128.load(row, 64));
    s5 = multiplyAdd(s5, value, v128.load(row, 80));
    s6 = multiplyAdd(s6, value, v128.load(row, 96));
    s7 = multiplyAdd(s7, value, v128.load(row, 112));
  }
}
