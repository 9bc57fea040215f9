import { type InferenceJob, type Placement, unavailable } from '../backends/backend.js';
import type { Collective } from '../backends/collective.js';
import { explanationOf, MnistTrainError } from '../core/errors.js';
import { Interrupter } from './interrupter.js';
import type { Rank } from './rank.js';
import { type CollectiveMemory, collectiveMemory, threadCollective } from './thread-collective.js';
import { newThread, type SpareThreads, type Thread } from './threads.js';
import type { Task } from './worker.js';

type Argument<Method extends keyof Rank> = Parameters<Rank[Method]>[0];
type Result<Method extends keyof Rank> = Awaited<ReturnType<Rank[Method]>>;

/** How long a rank may take to free its device before its thread is ended anyway. */
const DISPOSE_MILLISECONDS = 1000;

/** The workers of one run. Each rank has a thread of its own. */
export class WorkerGroup {
  readonly interrupter = new Interrupter();
  readonly #pools: Thread[];
  readonly #memory: CollectiveMemory;
  /** Only to abort it. */
  readonly #collective: Collective;
  /** Rejections for the calls under way, so that none outlives a failure by waiting for a stuck peer. */
  readonly #waiting = new Set<(error: Error) => void>();
  #failure?: MnistTrainError;
  #closed?: Promise<void>;

  static async start(job: InferenceJob, placement: Placement, spares?: SpareThreads): Promise<WorkerGroup> {
    const group = new WorkerGroup(placement, spares);
    const startRank = (rank: number) =>
      group.#run(rank, { method: 'start', argument: { job, placement, memory: group.#memory, rank } });
    try {
      if (placement.startInTurn) for (const rank of group.#pools.keys()) await startRank(rank);
      else await Promise.all(group.#pools.map((_, rank) => startRank(rank)));
      return group;
    } catch (error) {
      await group.close();
      throw error;
    }
  }

  private constructor(
    readonly placement: Placement,
    private readonly spares?: SpareThreads,
  ) {
    this.#memory = collectiveMemory(placement, this.interrupter.haltFlag);
    this.#collective = threadCollective(this.#memory, 0);
    this.#pools = Array.from({ length: placement.workers }, (_, rank) => {
      const pool = spares?.take() ?? newThread();
      return pool.on('error', (error: unknown) => this.#fail(rank, error));
    });
  }

  /** False once a worker has failed, after which the replicas may disagree or be gone. */
  get sound(): boolean {
    return this.#failure === undefined;
  }

  /** Runs a task on every rank, and returns their results by rank. */
  all<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>[]> {
    return Promise.all(this.#pools.map((_, rank) => this.#run<Result<Method>>(rank, { method, argument })));
  }

  /** For what all replicas agree on. */
  first<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>> {
    return this.#run(0, { method, argument });
  }

  /** [images, classes]. Each image is scored by exactly one rank. */
  async logits(pixels: Uint8Array): Promise<Float32Array> {
    // Sending a view copies the whole buffer behind it, unless that is shared.
    const sent = pixels.buffer instanceof SharedArrayBuffer ? pixels : new Uint8Array(pixels);
    const shares = await this.all('logits', sent);
    const logits = new Float32Array(shares.reduce((length, share) => length + share.length, 0));
    let offset = 0;
    for (const share of shares) {
      logits.set(share, offset);
      offset += share.length;
    }
    return logits;
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    const spares = this.sound ? this.spares : undefined;
    this.#failure ??= new MnistTrainError('WORKER_FAILED', 'The run has ended, and its workers with it.');
    this.#collective.abort();
    await Promise.allSettled(
      this.#pools.map(async (pool) => {
        const signal = AbortSignal.timeout(DISPOSE_MILLISECONDS);
        const reply = await pool.run({ method: 'dispose', argument: undefined }, { signal }).catch(() => undefined);
        if (spares && reply) spares.keep(pool.removeAllListeners('error'));
        else await pool.destroy();
      }),
    );
  }

  #run<Value>(rank: number, task: Task): Promise<Value> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      this.#pools[rank]
        .run(task)
        .then(
          (reply) => {
            if ('value' in reply) resolve(reply.value as Value);
            else reject('refusal' in reply ? unavailable(reply.refusal) : this.#failure);
          },
          (error: unknown) => this.#fail(rank, error),
        )
        .finally(() => this.#waiting.delete(reject));
    });
  }

  #fail(rank: number, cause: unknown): void {
    if (!this.#failure) {
      this.#failure = new MnistTrainError(
        'WORKER_FAILED',
        `The worker of rank ${rank} failed: ${explanationOf(cause)}`,
        {
          cause,
        },
      );
      this.interrupter.fail(this.#failure);
      this.#collective.abort();
    }
    for (const reject of this.#waiting) reject(this.#failure);
  }
}
