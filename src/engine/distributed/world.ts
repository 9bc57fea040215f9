// This process's place in the MPI world. MPI can be initialized only once, so the world lasts until the process exits.
import { unavailable } from '../backends/backend.js';
import { ignoreDebugSignal } from '../core/debug-signal.js';
import { refuseOption } from '../core/errors.js';
import { checkWorld, findMpi } from '../parallel/transport/mpi/find.js';
import type { Mpi } from '../parallel/transport/mpi/library.js';
import { Mailbox } from '../parallel/transport/mpi/mailbox.js';
import { checkWrappers } from '../parallel/transport/mpi/wrappers.js';

/** Leaves time to record and print the failure before aborting. */
const ABORT_MILLISECONDS = 5000;

let known: World | undefined;

export class World {
  readonly index: number;
  readonly count: number;
  readonly mailbox: Mailbox;
  /** During a call, or after a failed one, other processes may be waiting for this one. */
  #state: 'idle' | 'busy' | 'broken' = 'idle';

  static get(): World {
    if (!known) {
      ignoreDebugSignal();
      checkWrappers();
      known = new World(findMpi());
    }
    checkWorld(known.mpi, known.count);
    return known;
  }

  /** Call `leave` when done. */
  static enter(): World {
    const world = World.get();
    if (world.#state !== 'idle')
      refuseOption(
        'Another `distributed` call is in progress or has failed. Await each call before starting the next.',
      );
    world.#state = 'busy';
    return world;
  }

  private constructor(readonly mpi: Mpi) {
    const { index, count, takesThreads } = mpi.start();
    this.index = index;
    this.count = count;
    this.mailbox = new Mailbox(mpi);
    process.on('exit', (exitCode) => (this.#state === 'idle' ? mpi.finish() : mpi.abort(exitCode || 1)));
    if (!takesThreads)
      throw unavailable(
        `${mpi.version()} was built without support for threads. Use an MPI build with thread support.`,
      );
  }

  get isBroken(): boolean {
    return this.#state === 'broken';
  }

  leave(): void {
    if (!this.isBroken) this.#state = 'idle';
  }

  /** Aborts all processes. Used after a failure in the middle of a step, which the others could never finish. */
  break(): void {
    this.#state = 'broken';
    setTimeout(() => this.mpi.abort(1), ABORT_MILLISECONDS).unref();
  }
}
