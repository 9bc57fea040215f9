// Sums over a batch, in an order that does not depend on which rank computed which part. A batch is cut into slots, and
// the slots are added as a fixed pairwise tree: ((0 + 1) + (2 + 3)) + ...

/** Vector operations. All vectors have one length, and `sum` may be `first`. */
export interface Arithmetic<Vector> {
  add(first: Vector, second: Vector, sum: Vector): void;
  copy(from: Vector, to: Vector): void;
}

/** Each vector that `Arithmetic` gets starts at a multiple of this, and may be rewritten up to the next multiple. */
export const VECTOR_FLOATS = 16;

export type HostVector = Float32Array | Float64Array;

/** One rank's contribution to a sum over slots `0..slots-1`. */
export interface Partials<Vector> {
  slots: number;
  /** By slot. A rank that holds a whole subtree may give its sum under the subtree's first slot. */
  own: ReadonlyMap<number, Vector>;
  /** The backend's own vector operations, which are faster than JavaScript's. */
  arithmetic?: Arithmetic<Vector>;
}

/** How ranks communicate. parallel/transport/ implements it for threads and for MPI. */
export interface Transport {
  readonly rank: number;
  /** Over all processes. */
  readonly workers: number;
  /** Waits for the other ranks of this process. */
  barrier(): void;
  /** Every rank calls it, and gets the pairwise sum of all ranks' parts. `into` may be one of its own parts. */
  allReduce<Vector extends HostVector>(parts: Partials<Vector>, into: Vector): void;
}

export const HOST_ARITHMETIC: Arithmetic<HostVector> = {
  add(first, second, sum) {
    for (let i = 0; i < sum.length; i++) sum[i] = first[i] + second[i];
  },
  copy: (from, to) => to.set(from),
};

/** Overwrites the slots. An empty slot's value is already included in the first slot of its subtree. */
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

/** The pairwise sum of all ranks' parts. It may overwrite the parts. A single rank needs no transport. */
export function sumOverRanks(parts: Partials<Float64Array>, length: number, transport?: Transport): Float64Array {
  const total = new Float64Array(length);
  if (transport) transport.allReduce(parts, total);
  else sumPairwise([...parts.own.values()], total, HOST_ARITHMETIC);
  return total;
}

/** The sum of `width` slots from `first` on. */
interface Subtree<Vector> {
  first: number;
  width: number;
  sum: Vector;
}

/** The second is to be added to the first. */
export type Merge<Vector> = [Subtree<Vector>, Subtree<Vector>];

/** The slots that one rank has filled, as the fewest partial sums that the tree allows. */
export class Subtrees<Vector> {
  readonly open: Subtree<Vector>[] = [];

  constructor(readonly slots: number) {}

  /** Adds a slot, and returns the merges to make once `sum` holds its value. Each merge frees its second vector. */
  add(slot: number, sum: Vector): Merge<Vector>[] {
    const { open } = this;
    const merges: Merge<Vector>[] = [];
    for (open.push({ first: slot, width: 1, sum }); open.length > 1; open.pop()) {
      const [left, right] = open.slice(-2);
      const isComplete = right.width === left.width || right.first + right.width === this.slots;
      if (left.first % (2 * left.width) !== 0 || right.first !== left.first + left.width || !isComplete) break;
      merges.push([left, right]);
      left.width += right.width;
    }
    return merges;
  }
}
