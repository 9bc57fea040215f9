// The threads of one process keep a single copy of the model, and sum and update it block by block.
//
// Backpropagation finishes the last layers first. Once every chunk has finished a stage (a range of the weights), any
// thread can sum and update that stage, so a thread that has no chunks left does this while the slowest one continues.
// No thread has to wait: the last one to finish a stage finds it ready, and takes whatever is left of it.

import type { Batch, ChunkTask, SharedParameters, Step, Vector } from '../../backends/backend.js';
import { ownShare } from '../../backends/backend.js';
import type { Range } from '../../backends/chunks.js';
import type { Merge, Transport } from '../../backends/reduction.js';
import { Subtrees, sumPairwise } from '../../backends/reduction.js';
import { usableCores } from '../../core/environment.js';
import { type Profiler, Section } from '../../core/profiler.js';
import type { TensorSpec } from '../../graph/weights.js';
import { weightCount } from '../../graph/weights.js';
import type { BatchStats } from '../../recipe/loss.js';
import type { Scalars } from '../../recipe/optimizers.js';
import type { GradientSync } from './strategy.js';
import { Claims, sharedIntegers } from './strategy.js';

/** How many weights a thread sums and updates at a time. */
const BLOCK_FLOATS = 2 ** 13;

/** How long a thread with a core of its own polls for a stage, before it leaves the rest to the others. */
const POLL_MILLISECONDS = 1;
const POLLS_PER_CLOCK_READ = 1000;

/** Marks, in `chunkBuffers`, a chunk that has been added to an earlier one. */
const MERGED = -1;

/** Shared counters through which the threads report their progress in a step. They are not cleared between steps. */
export interface SyncCounters {
  /** For each chunk, the index of the buffer that holds its sum. */
  chunkBuffers: Int32Array;
  /** For each stage, how many chunks have finished it since the run began. */
  arrivals: Int32Array;
  blockClaims: Int32Array;
  /** A single counter. */
  blocksSummed: Int32Array;
}

/** A range of the weights that backpropagation finishes at once. */
interface Stage extends Range {
  blocks: (Range & { id: number })[];
}

export function allocateSyncCounters(chunks: number, tensors: readonly TensorSpec[]): SyncCounters {
  const maxStages = tensors.length + 1;
  return {
    chunkBuffers: sharedIntegers(chunks),
    arrivals: sharedIntegers(maxStages),
    blockClaims: sharedIntegers(maxStages + Math.ceil(weightCount(tensors) / BLOCK_FLOATS)),
    blocksSummed: sharedIntegers(1),
  };
}

export class SharedParameterSync implements GradientSync {
  readonly #stages: Stage[];
  readonly #blockCount: number;
  readonly #blockClaims: Claims;
  readonly #pollMilliseconds: number;
  /** The number of chunks in the current step, and in all steps so far. */
  #chunks = 0;
  #totalChunks = 0;

  constructor(
    private readonly model: SharedParameters,
    private readonly transport: Transport,
    private readonly chunkClaims: Claims,
    private readonly counters: SyncCounters,
    private readonly profiler?: Profiler,
  ) {
    this.#stages = stagesOf(model);
    this.#blockCount = this.#stages.flatMap(({ blocks }) => blocks).length;
    this.#blockClaims = new Claims(counters.blockClaims);
    this.#pollMilliseconds = transport.workers <= usableCores() ? POLL_MILLISECONDS : 0;
  }

  step({ batch, scalars }: Step, mayUpdate?: () => boolean): BatchStats {
    const stats = this.computeChunks(batch);
    if (mayUpdate?.() !== false) this.updateReadyStages(scalars);
    return stats;
  }

  fence(): void {
    this.transport.barrier();
  }

  computeChunks(batch: Batch): BatchStats {
    const { model, chunkClaims, transport } = this;
    chunkClaims.nextRound();
    this.#blockClaims.nextRound();
    this.#chunks = model.chunkCount(batch);
    this.#totalChunks = (this.#totalChunks + this.#chunks) | 0;
    const chunks = model.inLockstep ? ownShare(this.#chunks, batch) : chunkClaims.ownThenStolen(this.#chunks, batch);
    return model.runChunks(batch, this.#tasksFor(chunks), transport);
  }

  updateReadyStages(scalars: Scalars): void {
    const { model } = this;
    const { blocksSummed } = this.counters;
    for (const [stage, { blocks }] of this.#stages.entries()) {
      if (!this.#becomesReady(stage)) return;
      for (const { first, size, id } of blocks) {
        if (!this.#blockClaims.claim(id)) continue;
        this.#sum(first, size);
        if (!model.needsWholeGradient) model.updateRange(scalars, first, first + size);
        else if (Atomics.add(blocksSummed, 0, 1) === this.#blockCount - 1) {
          Atomics.store(blocksSummed, 0, 0);
          model.updateRange(scalars, 0, model.length);
        }
      }
    }
  }

  *#tasksFor(chunks: Iterable<number>): Generator<ChunkTask> {
    const { chunkBuffers } = this.counters;
    const subtrees = new Subtrees<Vector>(this.#chunks);
    // Subtree i reuses the buffer of the first chunk that began a subtree i, which only this rank has claimed.
    const reused: number[] = [];
    for (const chunk of chunks) {
      reused[subtrees.open.length] ??= chunk;
      chunkBuffers[chunk] = this.model.inLockstep ? chunk : reused[subtrees.open.length];
      const sums = this.model.buffers[chunkBuffers[chunk]];
      const merges = subtrees.add(chunk, sums);
      for (const [, right] of merges) chunkBuffers[right.first] = MERGED;
      yield { chunk, sums, onFinalFrom: this.#progressOf(merges) };
    }
  }

  /** The progress callback of one chunk. For each finished stage, it performs the merges and counts an arrival. */
  #progressOf(merges: readonly Merge<Vector>[]): ChunkTask['onFinalFrom'] {
    let stage = 0;
    return (offset) => {
      for (; stage < this.#stages.length && this.#stages[stage].first >= offset; stage++) {
        this.profiler?.enter(Section.gradientSum);
        const { first, size } = this.#stages[stage];
        for (const [left, right] of merges) {
          const sum = left.sum.part(first, size);
          this.model.arithmetic.add(sum, right.sum.part(first, size), sum);
        }
        Atomics.add(this.counters.arrivals, stage, 1);
      }
    };
  }

  #becomesReady(stage: number): boolean {
    this.profiler?.enter(Section.waiting);
    const giveUpAt = performance.now() + this.#pollMilliseconds;
    for (let polls = 1; Atomics.load(this.counters.arrivals, stage) !== this.#totalChunks; polls++) {
      if (polls % POLLS_PER_CLOCK_READ === 0 && performance.now() > giveUpAt) return false;
    }
    return true;
  }

  #sum(first: number, size: number): void {
    const { buffers, gradient, arithmetic } = this.model;
    this.profiler?.enter(Section.gradientSum);
    const slots: (Vector | undefined)[] = [];
    for (let chunk = 0; chunk < this.#chunks; chunk++) {
      const buffer = this.counters.chunkBuffers[chunk];
      slots.push(buffer === MERGED ? undefined : buffers[buffer].part(first, size));
    }
    sumPairwise(slots, gradient.part(first, size), arithmetic);
  }
}

/**
 * The stages, from the last weights to the first. Blocks are vector-aligned. The final block also holds all untrained
 * weights.
 */
function stagesOf({ finalFrom, trainedCount, length }: SharedParameters): Stage[] {
  const firsts = [...new Set([...finalFrom.filter((offset) => offset < trainedCount), 0])];
  let id = 0;
  return firsts.map((first, index) => {
    const end = firsts[index - 1] ?? length;
    const blocks: Stage['blocks'] = [];
    for (let at = first; blocks.length === 0 || at < Math.min(end, trainedCount); at += BLOCK_FLOATS) {
      const isLast = at + BLOCK_FLOATS >= Math.min(end, trainedCount);
      blocks.push({ first: at, size: isLast ? end - at : BLOCK_FLOATS, id: id++ });
    }
    return { first, size: end - first, blocks };
  });
}
