import { Piscina } from 'piscina';
import { packageFile } from '../core/package.js';
import type { Reply, Task } from './worker.js';

/** A pool of one thread, whose tasks run in the order sent. */
export type Thread = Piscina<Task, Reply>;

export function newThread(): Thread {
  const filename = packageFile('dist/engine/parallel/worker.js').href;
  // A step leaves little garbage. Unchecked, V8 would still give it 32 MB more in the course of a sweep.
  const resourceLimits = { maxYoungGenerationSizeMb: 6 };
  // The parent's flags, such as --input-type or a test runner's loader, are not meant for these threads.
  return new Piscina({ filename, minThreads: 1, maxThreads: 1, execArgv: [], recordTiming: false, resourceLimits });
}

/** Threads that pass from one run to the next, with their modules loaded, their code compiled and their GPU started. */
export class SpareThreads {
  readonly #idle: Thread[] = [];
  readonly #releases: (() => Promise<void>)[] = [];

  take(): Thread {
    return this.#idle.pop() ?? newThread();
  }

  keep(thread: Thread): void {
    this.#idle.push(thread);
  }

  atClose(release: () => Promise<void>): void {
    this.#releases.push(release);
  }

  async close(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((thread) => thread.destroy()));
    await Promise.all(this.#releases.splice(0).map((release) => release()));
  }
}
