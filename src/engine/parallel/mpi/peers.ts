// What the workers of one process exchange with those of the others. One thread does it, while the rest wait at the barrier.
import type { Processes } from '../../backends/backend.js';
import type { Barrier } from '../barrier.js';
import { type Mpi, openMpi, type Transfer } from './library.js';

const TAG = 1;
const SPIN_MILLISECONDS = 1;
const NAP_MILLISECONDS = 0.2;

export class Peers {
  readonly #mpi: Mpi;
  readonly #others: number[];

  constructor(
    readonly processes: Processes,
    private readonly barrier: Barrier,
  ) {
    this.#mpi = openMpi(processes.library);
    this.#others = [...Array(processes.count).keys()].filter((peer) => peer !== processes.index);
  }

  /** Every process's numbers, in their order. All give equally many. */
  gather(own: Int32Array): Int32Array[] {
    const all = Array.from({ length: this.processes.count }, () => own.slice());
    this.swap((peer) => ({ give: [own], take: [all[peer]] }));
    return all;
  }

  /** What one side gives, the other must take in the same order. */
  swap(tradeWith: (peer: number) => Record<'give' | 'take', ArrayBufferView[]>): void {
    let pending = this.#others.flatMap((peer): Transfer[] => {
      const { give, take } = tradeWith(peer);
      return [
        ...take.map((view) => this.#mpi.begin('recv', view, peer, TAG)),
        ...give.map((view) => this.#mpi.begin('send', view, peer, TAG)),
      ];
    });
    const napAt = performance.now() + SPIN_MILLISECONDS;
    while (pending.length > 0) {
      if (performance.now() > napAt) this.barrier.nap(NAP_MILLISECONDS);
      pending = pending.filter((transfer) => !this.#mpi.isDone(transfer));
    }
  }
}
