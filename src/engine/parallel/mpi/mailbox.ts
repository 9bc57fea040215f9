// Messages between the processes' main threads. While workers take a step together, none may be under way.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Mpi, Transfer } from './library.js';

const TAG = 0;
/** An answer often comes within this. After it, a waiter leaves the core to the workers. */
const EAGER_MILLISECONDS = 0.5;

export class Mailbox {
  constructor(private readonly mpi: Mpi) {}

  async send(peer: number, message: unknown): Promise<void> {
    const bytes = serialize(message);
    const parts = [Float64Array.of(bytes.length), bytes].map((part) => this.mpi.begin('send', part, peer, TAG));
    for (const part of parts) await this.#wait(part, bytes.length);
  }

  async receive<Message>(peer: number): Promise<Message> {
    const length = new Float64Array(1);
    await this.#wait(this.mpi.begin('recv', length, peer, TAG), 0);
    const bytes = new Uint8Array(length[0]);
    await this.#wait(this.mpi.begin('recv', bytes, peer, TAG), bytes.length);
    return deserialize(bytes);
  }

  /** A large transfer advances only while it is asked about. */
  async #wait(transfer: Transfer, bytes: number): Promise<void> {
    const eagerUntil = performance.now() + EAGER_MILLISECONDS + bytes / 1e5;
    while (!this.mpi.isDone(transfer)) await (performance.now() < eagerUntil ? setImmediate() : setTimeout(1));
  }
}
