// What an open page polls, to find out that it no longer shows the run as it is.
import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';

export class ServerStatus {
  readonly #id = randomUUID();
  /** Each watched file's size when its content was served. */
  readonly #sizes = new Map<string, number | undefined>();

  /** From now on, a change in these files means that the run has continued in another process. */
  watch(paths: string[]): void {
    for (const path of paths) this.#sizes.set(path, sizeOf(path));
  }

  report(recording: string | undefined): { server: string; recording?: string; isOutdated: boolean } {
    return { server: this.#id, recording, isOutdated: [...this.#sizes].some(([path, size]) => sizeOf(path) !== size) };
  }
}

function sizeOf(path: string): number | undefined {
  try {
    return statSync(path).size;
  } catch {
    return undefined;
  }
}
