// Messages between the processes' main threads. No message may be in flight while the workers run a step.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Mpi, Transfer } from './library.js';

const TAG = 0;
/** A reply often arrives within this time. After it, the waiter sleeps and leaves the core to the workers. */
const EAGER_MILLISECONDS = 0.5;
const LONGEST_NAP_MILLISECONDS = 20;

export class Mailbox {
  /** For each peer, how long its last message took to arrive. Consecutive step groups take about equally long. */
  readonly #lastWait: number[] = [];

  constructor(private readonly mpi: Mpi) {}

  async send(peer: number, message: unknown): Promise<void> {
    const bytes = serialize(message);
    const parts = [Float64Array.of(bytes.length), bytes].map((part) => this.mpi.begin('send', part, peer, TAG));
    for (const part of parts) await this.#wait(part, bytes.length);
  }

  async receive<Message>(peer: number): Promise<Message> {
    const length = new Float64Array(1);
    this.#lastWait[peer] = await this.#wait(this.mpi.begin('recv', length, peer, TAG), 0, this.#lastWait[peer]);
    const bytes = new Uint8Array(length[0]);
    await this.#wait(this.mpi.begin('recv', bytes, peer, TAG), bytes.length);
    return deserialize(bytes);
  }

  /**
   * A large transfer advances only while it is polled, but polling every millisecond takes a tenth of a core. So a wait
   * with an `expected` duration polls often only at its start and near that duration. Returns the milliseconds waited.
   */
  async #wait(transfer: Transfer, bytes: number, expected?: number): Promise<number> {
    const started = performance.now();
    while (!this.mpi.isDone(transfer)) {
      const waited = performance.now() - started;
      const nap =
        expected === undefined ? 1 : Math.min(waited / 4, Math.abs(expected - waited) / 3, LONGEST_NAP_MILLISECONDS);
      await (waited < EAGER_MILLISECONDS + bytes / 1e5 ? setImmediate() : setTimeout(Math.max(1, nap)));
    }
    return performance.now() - started;
  }
}
