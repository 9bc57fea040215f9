// The piscina threads that ranks run on. This module is small, so that the command can start threads before it loads the rest.

import { Piscina } from 'piscina';
import { packageFile } from '../core/environment.js';
import type { Reply, WorkerTask } from './worker.js';

/** A pool of one thread. */
export type Thread = Piscina<WorkerTask, Reply>;

export function newThread(): Thread {
  const filename = packageFile('dist/engine/parallel/worker.js').href;
  // A step leaves little garbage. Without this limit, V8 would still grow the heap by 32 MB during a sweep.
  const resourceLimits = { maxYoungGenerationSizeMb: 6 };
  // The parent's flags, such as --input-type or a test runner's loader, are not meant for these threads.
  return new Piscina({ filename, minThreads: 1, maxThreads: 1, execArgv: [], recordTiming: false, resourceLimits });
}

/** Threads that are reused between runs, with their modules loaded, their code compiled and their GPU started. */
export class SpareThreads {
  readonly #idle: Thread[] = [];
  readonly #releases: (() => Promise<void>)[] = [];
  readonly #loading: Promise<unknown>[] = [];

  /** Starts threads in the background, for a run that is about to need them. */
  constructor(count = 0) {
    for (let started = 0; started < count; started++) {
      // A thread that fails to start is replaced by piscina, and the run reports the failure if it recurs.
      const thread = newThread().on('error', () => undefined);
      this.#loading.push(thread.run({ method: 'ping' }).catch(() => undefined));
      this.keep(thread);
    }
  }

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
    // Node 20 aborts the process if a thread is ended while it loads a module.
    await Promise.all(this.#loading);
    await Promise.all(this.#idle.splice(0).map((thread) => thread.destroy()));
    await Promise.all(this.#releases.splice(0).map((release) => release()));
  }
}
