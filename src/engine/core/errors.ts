/** Codes for input that the user can mend before anything trains. The command exits 2 on these. */
const USAGE_CODES = ['INVALID_OPTION', 'INVALID_DATA', 'INVALID_MODEL', 'INVALID_RUN', 'BACKEND_UNAVAILABLE'] as const;

export type ErrorCode = (typeof USAGE_CODES)[number] | 'PLUGIN_FAILED' | 'WORKER_FAILED' | 'DIVERGED' | 'IO_FAILED';

/**
 * Every error that the library raises on purpose. Its message names the cause and the remedy. Here and in warnings, an
 * option stands in backticks, as `validSplit` or `backend: 'wasm'`, and the command shows its flag instead.
 */
export class MnistTrainError extends Error {
  override readonly name = 'MnistTrainError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

export function isUsageError(error: unknown): error is MnistTrainError {
  return error instanceof MnistTrainError && USAGE_CODES.some((code) => code === error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs a write to `path`, and turns its failure into an `IO_FAILED` that names the file. */
export function writing<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (cause) {
    throw writeFailure(path, cause);
  }
}

export function writeFailure(path: string, cause: unknown): MnistTrainError {
  if (cause instanceof MnistTrainError) return cause;
  const remedy = 'Check that the disk has room and that the folder is writable.';
  return new MnistTrainError('IO_FAILED', `Cannot write ${path} (${messageOf(cause)}). ${remedy}`, { cause });
}

/** For work whose failure is an answer, or does not matter. */
export function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function refuseOption(message: string, cause?: unknown): never {
  throw new MnistTrainError('INVALID_OPTION', message, cause === undefined ? undefined : { cause });
}
