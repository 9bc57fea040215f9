// Math.sin, Math.cos and Math.pow may round differently between Node versions. These use only
// operations that IEEE 754 defines exactly, so whatever feeds the loss trace is the same everywhere.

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
