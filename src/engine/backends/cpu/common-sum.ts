import { usableCores } from '../../core/environment.js';
import { type Profiler, Section } from '../../core/profiler.js';
import type { Batch } from '../backend.js';
import { type Arithmetic, sumPairwise } from '../collective.js';
import { Branches, type Join } from './branches.js';
import { type BufferView, FLOAT } from './buffer-view.js';
import { BLOCK_FLOATS, type CommonModel } from './common-model.js';
import type { AddChunk, GradientSum } from './gradient-sum.js';
import type { Kernels } from './kernels.generated.js';
import type { Network } from './network.js';

/** How long a worker with a core of its own watches for a stage, before it leaves the rest to the others. */
const PATIENCE_MILLISECONDS = 1;
const LOOKS_PER_CLOCK_READ = 1000;
/** In `chunkRooms`, for a chunk that is added to an earlier one. */
const JOINED = -1;

interface Stretch {
  first: number;
  size: number;
}

/** A stretch of the weights that the way backward is done with at once. A block is known by its claim. */
interface Stage extends Stretch {
  blocks: (Stretch & { claim: number })[];
}

export interface SumLayout {
  network: Pick<Network, 'heap' | 'doneFrom'>;
  trainedCount: number;
  workers: number;
  /** Whether the update needs all of the sum, as clipping does. */
  isUpdatedWhole: boolean;
  profiler?: Profiler;
}

/**
 * For workers with a common model. Going backward, a chunk is done with the last layers first. Once every chunk is, any
 * worker can sum and update those layers: so the one that ends its chunks first does that, while the slowest goes on.
 * No worker has to wait, since the last to arrive at a stage finds it ready, and takes whatever is left of it.
 */
export class CommonSum implements GradientSum {
  readonly total: BufferView;
  readonly #kernels: Kernels;
  readonly #arithmetic: Arithmetic<BufferView> = {
    add: (first, second, sum) => this.#kernels.add({ count: sum.bytes / FLOAT, first, second, sum }),
    copy: (from, to) => this.#kernels.copy({ count: to.bytes / FLOAT, from, to }),
  };
  readonly #stages: Stage[];
  readonly #blockCount: number;
  readonly #patience: number;
  /** The board is never cleared: a claim holds the round, and a count goes on from the step before. */
  #round = 0;
  #chunksSoFar = 0;
  #chunks = 0;

  constructor(
    private readonly model: CommonModel,
    private readonly layout: SumLayout,
  ) {
    this.total = model.vectors.gradient;
    this.#kernels = layout.network.heap.kernels;
    this.#stages = stagesOf(layout, this.total.bytes / FLOAT);
    this.#blockCount = this.#stages.flatMap(({ blocks }) => blocks).length;
    this.#patience = layout.workers <= usableCores() ? PATIENCE_MILLISECONDS : 0;
  }

  over(chunks: number, { rank, workers }: Batch, addChunk: AddChunk): void {
    const { rooms, board } = this.model;
    this.#round = (this.#round + 1) | 0;
    this.#chunksSoFar = (this.#chunksSoFar + chunks) | 0;
    this.#chunks = chunks;
    const branches = new Branches(chunks);
    // Branch i is made in the room of the first chunk that began a branch i, which only this rank has claimed.
    const roomsInUse: number[] = [];
    for (const chunk of branches.claimed({ rank, workers, claim: (at) => this.#claim(board.chunkClaims, at) })) {
      roomsInUse[branches.held.length] ??= chunk;
      board.chunkRooms[chunk] = roomsInUse[branches.held.length];
      const room = rooms[board.chunkRooms[chunk]];
      const joins = branches.add(chunk, room);
      for (const [, right] of joins) board.chunkRooms[right.first] = JOINED;
      const onDoneFrom = this.#progressOf(joins);
      this.#kernels.clear({ count: room.bytes / FLOAT, values: room });
      addChunk(chunk, room, onDoneFrom);
      onDoneFrom(0);
    }
  }

  /** Each block is summed just before its update. */
  reduce(): void {}

  apply(update: (first: number, end: number) => void): void {
    const { blockClaims, blocksSummed } = this.model.board;
    for (const [stage, { blocks }] of this.#stages.entries()) {
      if (!this.#becomesReady(stage)) return;
      for (const { first, size, claim } of blocks) {
        if (!this.#claim(blockClaims, claim)) continue;
        this.#sum(first, size);
        if (!this.layout.isUpdatedWhole) update(first, first + size);
        else if (Atomics.add(blocksSummed, 0, 1) === this.#blockCount - 1) {
          Atomics.store(blocksSummed, 0, 0);
          update(0, this.total.bytes / FLOAT);
        }
      }
    }
  }

  /** For one chunk: makes its joins stage by stage, and counts it as arrived at each. */
  #progressOf(joins: readonly Join[]): (doneFrom: number) => void {
    let stage = 0;
    return (doneFrom) => {
      for (; stage < this.#stages.length && this.#stages[stage].first >= doneFrom; stage++) {
        this.layout.profiler?.enter(Section.gradientSum);
        const { first, size } = this.#stages[stage];
        for (const [left, right] of joins) {
          const sum = left.sum.part(first, size);
          this.#arithmetic.add(sum, right.sum.part(first, size), sum);
        }
        Atomics.add(this.model.board.arrivals, stage, 1);
      }
    };
  }

  #claim(claims: Int32Array, index: number): boolean {
    return Atomics.exchange(claims, index, this.#round) !== this.#round;
  }

  #becomesReady(stage: number): boolean {
    this.layout.profiler?.enter(Section.waiting);
    const giveUpAt = performance.now() + this.#patience;
    for (let looks = 1; Atomics.load(this.model.board.arrivals, stage) !== this.#chunksSoFar; looks++) {
      if (looks % LOOKS_PER_CLOCK_READ === 0 && performance.now() > giveUpAt) return false;
    }
    return true;
  }

  #sum(first: number, size: number): void {
    const { rooms, board } = this.model;
    this.layout.profiler?.enter(Section.gradientSum);
    const slots: (BufferView | undefined)[] = [];
    for (let chunk = 0; chunk < this.#chunks; chunk++) {
      const room = board.chunkRooms[chunk];
      slots.push(room === JOINED ? undefined : rooms[room].part(first, size));
    }
    sumPairwise(slots, this.total.part(first, size), this.#arithmetic);
  }
}

/** From the last weights to the first. Blocks meet between whole vectors, and the last has all that is not trained. */
function stagesOf({ network, trainedCount }: SumLayout, length: number): Stage[] {
  const firsts = [...new Set([...network.doneFrom.filter((offset) => offset < trainedCount), 0])];
  let claim = 0;
  return firsts.map((first, index) => {
    const end = firsts[index - 1] ?? length;
    const blocks: Stage['blocks'] = [];
    for (let at = first; blocks.length === 0 || at < Math.min(end, trainedCount); at += BLOCK_FLOATS) {
      const isLast = at + BLOCK_FLOATS >= Math.min(end, trainedCount);
      blocks.push({ first: at, size: isLast ? end - at : BLOCK_FLOATS, claim: claim++ });
    }
    return { first, size: end - first, blocks };
  });
}
