import type { InferenceJob, Placement } from '../backends/backend.js';
import { explanationOf, MnistTrainError } from '../core/errors.js';
import { sizeOf } from '../core/shape.js';
import type { GroupMemory } from './group-memory.js';
import { allocateGroupMemory } from './group-memory.js';
import { Interrupter } from './interrupter.js';
import type { Rank } from './rank.js';
import { newThread, type SpareThreads, type Thread } from './threads.js';
import { Barrier } from './transport/barrier.js';
import type { Reply, WorkerTask } from './worker.js';
import { type Argument, dealImages, joinLogits, type Result, type WorkerGroup } from './worker-group.js';

/** How long a rank may take to free its device before its thread is ended anyway. */
const DISPOSE_MILLISECONDS = 1000;

/** This process's workers of one run. Each has a thread of its own. */
export class ThreadGroup implements WorkerGroup {
  readonly interrupter = new Interrupter();
  readonly #pools: Thread[];
  readonly #memory: GroupMemory;
  /** Aborting it releases the threads that wait for one that will never arrive. */
  readonly #barrier: Barrier;
  /** The reject functions of pending calls, so that after a failure no call keeps waiting for a stuck peer. */
  readonly #waiting = new Set<(error: Error) => void>();
  /** Each rank's latest task, until it has ended. Piscina reorders its own queue, so tasks wait here. */
  readonly #latest = new Map<number, Promise<unknown>>();
  #failure?: MnistTrainError;
  #closed?: Promise<void>;

  static async start(job: InferenceJob, placement: Placement, spares?: SpareThreads): Promise<ThreadGroup> {
    const group = new ThreadGroup(placement, job, spares);
    const startRank = (rank: number) =>
      group.#run(rank, { method: 'start', argument: { job, placement, memory: group.#memory, thread: rank } });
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
    private readonly job: InferenceJob,
    private readonly spares?: SpareThreads,
  ) {
    this.#memory = allocateGroupMemory(placement, job.model, this.interrupter.haltFlag);
    const { threads, barrier } = this.#memory.transport;
    this.#barrier = new Barrier(threads, barrier);
    this.#pools = Array.from({ length: threads }, (_, rank) => {
      const pool = spares?.take() ?? newThread();
      return pool.on('error', (error: unknown) => this.#fail(rank, error));
    });
  }

  get isHealthy(): boolean {
    return this.#failure === undefined;
  }

  deviceOf(rank: number): number {
    return rank % this.placement.devices.length;
  }

  all<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>[]> {
    return Promise.all(this.#pools.map((_, rank) => this.#run<Result<Method>>(rank, { method, argument })));
  }

  first<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>> {
    return this.#run(0, { method, argument });
  }

  async logits(pixels: Uint8Array): Promise<Float32Array> {
    const shares = dealImages(pixels, sizeOf(this.job.dataset), this.#pools.length).map((share, rank) => {
      // Sending a view copies the whole buffer behind it, unless that is shared.
      const argument = share.buffer instanceof SharedArrayBuffer ? share : new Uint8Array(share);
      return this.#run<Float32Array>(rank, { method: 'logits', argument });
    });
    return joinLogits(await Promise.all(shares));
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    const spares = this.isHealthy ? this.spares : undefined;
    this.#failure ??= new MnistTrainError('WORKER_FAILED', 'The run has ended, and its workers have shut down.');
    this.#barrier.abort();
    await Promise.allSettled(
      this.#pools.map(async (pool) => {
        const signal = AbortSignal.timeout(DISPOSE_MILLISECONDS);
        const reply = await pool.run({ method: 'dispose', argument: undefined }, { signal }).catch(() => undefined);
        if (spares && reply) spares.keep(pool.removeAllListeners('error'));
        else await pool.destroy();
      }),
    );
  }

  #run<Value>(rank: number, task: WorkerTask): Promise<Value> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      this.#inTurn(rank, task)
        .then(
          (reply) => {
            if ('value' in reply) resolve(reply.value as Value);
            else reject('refusal' in reply ? new MnistTrainError(reply.code, reply.refusal) : this.#failure);
          },
          (error: unknown) => this.#fail(rank, error),
        )
        .finally(() => this.#waiting.delete(reject));
    });
  }

  #inTurn(rank: number, task: WorkerTask): Promise<Reply> {
    const run = () => (this.#failure ? { released: true as const } : this.#pools[rank].run(task));
    const reply = Promise.resolve(this.#latest.get(rank)?.then(run) ?? run());
    const ended: Promise<unknown> = reply
      .catch(() => undefined)
      .then(() => this.#latest.get(rank) === ended && this.#latest.delete(rank));
    this.#latest.set(rank, ended);
    return reply;
  }

  #fail(thread: number, cause: unknown): void {
    const rank = (this.placement.processes?.index ?? 0) * this.#pools.length + thread;
    if (!this.#failure) {
      this.#failure = new MnistTrainError(
        'WORKER_FAILED',
        `The worker of rank ${rank} failed: ${explanationOf(cause)}`,
        {
          cause,
        },
      );
      this.interrupter.fail(this.#failure);
      this.#barrier.abort();
    }
    for (const reject of this.#waiting) reject(this.#failure);
  }
}
