// What the ranks of a run do together. parallel/ implements it, and hands it to each rank.

/** What all ranks do next. They disagree if only some of them have a batch. */
export const DECISIONS = ['go', 'epochEnd', 'stop', 'disagreement'] as const;
export type Decision = (typeof DECISIONS)[number];

/** A backend's own, faster than JavaScript's. The vectors have one length; `sum` may be `first`. */
export interface Arithmetic<Vector = Float32Array> {
  add(first: Vector, second: Vector, sum: Vector): void;
  copy(from: Vector, to: Vector): void;
}

/** Each vector that `Arithmetic` is given starts at a multiple of this, and may be rewritten as far as the next. */
export const VECTOR_FLOATS = 16;

/** `decide` and `sum` wait until every rank has called them. */
export interface Collective {
  readonly rank: number;
  readonly workers: number;
  /** Whether this rank is the first to ask for a slot of the next `sum`. It does not wait. Processes share no claims. */
  claim?(slot: number): boolean;
  decide(hasBatch: boolean): Decision;
  /** Waits for the other ranks of this process. */
  meet(): void;
  /**
   * Leaves in `total` the sum of slots `0..slots-1`, taken pairwise whichever rank fills them: ((0 + 1) + (2 + 3)) + ...
   * So a rank that holds a whole branch of that tree may sum it alone, and give only the branch's first slot in `mine`.
   */
  sum(mine: ReadonlyMap<number, Float32Array>, slots: number, total: Float32Array, arithmetic?: Arithmetic): void;
  /** Makes the present and future calls of every rank throw, since one of them will never come. */
  abort(): void;
}

/** The collective's order of adding. An empty slot's part is in the first slot of its branch. It overwrites the slots. */
export function sumPairwise<Vector>(
  slots: readonly (Vector | undefined)[],
  total: Vector,
  { add, copy }: Arithmetic<Vector>,
): void {
  let isSummed = false;
  for (let gap = 1; gap < slots.length; gap *= 2) {
    for (let slot = gap; slot < slots.length; slot += 2 * gap) {
      const left = slots[slot - gap];
      const right = slots[slot];
      if (!left || !right) continue;
      isSummed = 2 * gap >= slots.length;
      add(left, right, isSummed ? total : left);
    }
  }
  if (!isSummed) copy(slots[0] as Vector, total);
}
