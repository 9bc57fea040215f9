export function product(sides: readonly number[]): number {
  return sides.reduce((total, side) => total * side, 1);
}

export function roundUp(count: number, multiple: number): number {
  return Math.ceil(count / multiple) * multiple;
}

/** Part `part` of `0..count` cut into `parts` consecutive ranges, whose sizes differ by at most one. */
export function shareOf(count: number, part: number, parts: number): { first: number; size: number } {
  const first = Math.floor((count * part) / parts);
  return { first, size: Math.floor((count * (part + 1)) / parts) - first };
}

/** 0 to `count` - 1. */
export function allRows(count: number): Int32Array {
  return new Int32Array(count).map((_, row) => row);
}
