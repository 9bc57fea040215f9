import { shareOf } from '../../core/math.js';
import type { Batch } from '../backend.js';
import type { BufferView } from './buffer-view.js';

/** The sum of `width` chunks from `first` on, which are a whole branch of the collective's tree. */
interface Branch {
  first: number;
  width: number;
  sum: BufferView;
}

/** The second is to be added to the first. */
export type Join = [Branch, Branch];

/** The chunks that one rank takes in a step, as the fewest partial sums that the pairwise order allows. */
export class Branches {
  readonly held: Branch[] = [];

  constructor(readonly chunks: number) {}

  /**
   * The chunks that fall to a rank. After its own it takes those that a slower rank has not begun: cores are seldom
   * equally fast, and the sum is the same whoever made its parts.
   */
  *claimed({ rank, workers, claim }: Pick<Batch, 'rank' | 'workers' | 'claim'>): Generator<number> {
    const { chunks } = this;
    const { first, size } = shareOf(chunks, rank, workers);
    for (let turn = 0; turn < (claim ? chunks : size); turn++) {
      // Backwards from its own, so it meets each of the others at the end of that one's share.
      const chunk = turn < size ? first + turn : (first + chunks - 1 - (turn - size)) % chunks;
      if (claim?.(chunk) !== false) yield chunk;
    }
  }

  /** Takes in a chunk, and returns the joins that are due once `sum` holds its gradient. Each frees a room. */
  add(chunk: number, sum: BufferView): Join[] {
    const { held } = this;
    const joins: Join[] = [];
    for (held.push({ first: chunk, width: 1, sum }); held.length > 1; held.pop()) {
      const [left, right] = held.slice(-2);
      const isWhole = right.width === left.width || right.first + right.width === this.chunks;
      if (left.first % (2 * left.width) !== 0 || right.first !== left.first + left.width || !isWhole) break;
      joins.push([left, right]);
      left.width += right.width;
    }
    return joins;
  }
}
