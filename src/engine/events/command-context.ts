import type { ResolvedOptions } from '../recipe/options.js';

/** The second argument that the command passes to a plugin's factory. */
export interface CommandContext {
  /** The engine's options as given, before defaults. `out` is the run folder, which a new run has not created yet. */
  readonly options: Partial<ResolvedOptions> & { out: string };
  readonly isResuming: boolean;
  print(line: string): void;
  warn(message: string): void;
  /** Refuses, before the run starts, an output file that cannot be written or would overwrite another file. */
  claimFile(flag: string, path: string): void;
  /** Lists a shell command under "Next" in the closing summary. `{ path }` is shown relative to the working directory. */
  suggest(purpose: string, words: readonly (string | { path: string })[]): void;
  /** Keeps the command alive after a successful run, until `wait` resolves. `signal` aborts on Ctrl-C. */
  keepAlive(wait: (signal: AbortSignal) => Promise<void>): void;
}
