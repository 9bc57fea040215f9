// What the ranks of a run do together. parallel/ implements it, and hands it to each rank.

/** What all ranks do next. They disagree if only some of them have a batch. */
export const DECISIONS = ['go', 'epochEnd', 'stop', 'disagreement'] as const;
export type Decision = (typeof DECISIONS)[number];

/** `sum[i] += addend[i]` */
export type Add = (sum: Float32Array, addend: Float32Array) => void;

/** `decide` and `sum` wait until every rank has called them. */
export interface Collective {
  readonly rank: number;
  readonly workers: number;
  decide(hasBatch: boolean): Decision;
  /**
   * Leaves in `total` the sum of slots `0..slots-1`, taken pairwise whichever rank fills them: ((0 + 1) + (2 + 3)) + ...
   * So a rank that holds a whole branch of that tree may sum it alone, and give only the branch's first slot in `mine`.
   */
  sum(mine: ReadonlyMap<number, Float32Array>, slots: number, total: Float32Array, add?: Add): void;
  /** Makes the present and future calls of every rank throw, since one of them will never come. */
  abort(): void;
}
