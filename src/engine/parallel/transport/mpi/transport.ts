// The transport between processes. It extends the threads' transport: at each barrier, the last thread to arrive exchanges
// messages with the other processes while the rest wait.

import type { Processes } from '../../../backends/backend.js';
import type { HostVector } from '../../../backends/reduction.js';
import type { Profiler } from '../../../core/profiler.js';
import type { Exchange, TransportMemory } from '../threads.js';
import { ThreadTransport } from '../threads.js';
import { type Mpi, openMpi, type Transfer } from './library.js';

const TAG = 1;
const SPIN_MILLISECONDS = 1;
const SLEEP_MILLISECONDS = 0.2;

export class MpiTransport extends ThreadTransport {
  readonly #mpi: Mpi;
  readonly #peers: number[];

  constructor(
    memory: TransportMemory,
    thread: number,
    private readonly processes: Processes,
    profiler?: Profiler,
  ) {
    super(memory, processes.index * memory.threads + thread, profiler, processes.count * memory.threads);
    this.#mpi = openMpi(processes.library);
    this.#peers = [...Array(processes.count).keys()].filter((peer) => peer !== processes.index);
  }

  override gather(own: Int32Array): Int32Array[] {
    const all = Array.from({ length: this.processes.count }, () => own.slice());
    this.#sendAndReceive((peer) => ({ send: [own], receive: [all[peer]] }));
    return all;
  }

  /** Each process receives only the stripes that its own ranks will sum. */
  protected override shareSlots({ round, slots, rounds }: Exchange): void {
    const { index } = this.processes;
    const filled = this.gather(rounds.slice()).map((stamps) =>
      [...stamps.keys()].filter((slot) => stamps[slot] === round),
    );
    const parts = (from: number, to: number) => filled[from].map((slot) => this.#stripesOf(to, slots[slot]));
    this.#sendAndReceive((peer) => ({ send: parts(index, peer), receive: parts(peer, index) }));
    for (const slot of filled.flat()) rounds[slot] = round;
  }

  protected override shareSums({ sums }: Exchange): void {
    const send = [this.#stripesOf(this.processes.index, sums)];
    this.#sendAndReceive((peer) => ({ send, receive: [this.#stripesOf(peer, sums)] }));
  }

  #stripesOf(process: number, vector: HostVector): HostVector {
    const threads = this.workers / this.processes.count;
    return this.stripes(vector, process * threads, threads);
  }

  /** A peer must receive in the order in which this process sends. */
  #sendAndReceive(messagesFor: (peer: number) => Record<'send' | 'receive', ArrayBufferView[]>): void {
    let pending = this.#peers.flatMap((peer): Transfer[] => {
      const { send, receive } = messagesFor(peer);
      return [
        ...receive.map((view) => this.#mpi.begin('recv', view, peer, TAG)),
        ...send.map((view) => this.#mpi.begin('send', view, peer, TAG)),
      ];
    });
    const sleepAt = performance.now() + SPIN_MILLISECONDS;
    while (pending.length > 0) {
      if (performance.now() > sleepAt) this.threadBarrier.sleep(SLEEP_MILLISECONDS);
      pending = pending.filter((transfer) => !this.#mpi.isDone(transfer));
    }
  }
}
