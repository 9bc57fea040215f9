// Integer helpers, and portable trigonometry and powers. Math.sin, Math.cos and Math.pow may round differently between
// Node versions, so code that affects the loss trace uses only operations that IEEE 754 defines exactly.

export function product(sides: readonly number[]): number {
  return sides.reduce((total, side) => total * side, 1);
}

export function roundUp(count: number, multiple: number): number {
  return Math.ceil(count / multiple) * multiple;
}

/** Splits `0..count` into `parts` consecutive ranges whose sizes differ by at most one, and returns range `part`. */
export function shareOf(count: number, part: number, parts: number): { first: number; size: number } {
  const first = Math.floor((count * part) / parts);
  return { first, size: Math.floor((count * (part + 1)) / parts) - first };
}

/** 0 to `count` - 1. */
export function allRows(count: number): Int32Array {
  return new Int32Array(count).map((_, row) => row);
}

/** Enough for double precision on |angle| <= pi. */
const TAYLOR_TERMS = 14;

export function cos(angle: number): number {
  let sum = 1;
  for (let n = 2 * TAYLOR_TERMS; n > 0; n -= 2) sum = 1 - (sum * angle * angle) / (n * (n - 1));
  return sum;
}

export function sin(angle: number): number {
  return cos(Math.PI / 2 - Math.abs(angle)) * Math.sign(angle);
}

export function integerPower(base: number, exponent: number): number {
  if (exponent === 0) return 1;
  const root = integerPower(base, Math.floor(exponent / 2));
  return exponent % 2 === 0 ? root * root : root * root * base;
}

export function allFinite(values: Float32Array): boolean {
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) return false;
  return true;
}
