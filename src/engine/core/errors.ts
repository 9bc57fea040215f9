/** Codes for bad input, which is detected before training starts. The command exits with code 2 on these. */
const USAGE_CODES = ['INVALID_OPTION', 'INVALID_DATA', 'INVALID_MODEL', 'INVALID_RUN', 'BACKEND_UNAVAILABLE'] as const;

export type ErrorCode = (typeof USAGE_CODES)[number] | 'PLUGIN_FAILED' | 'WORKER_FAILED' | 'DIVERGED' | 'IO_FAILED';

/**
 * Every error that the library throws on purpose. The message names the cause and the remedy. Errors and warnings put
 * options in backticks, as in `validSplit` or `backend: 'wasm'`, and the command replaces those with flags.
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

/** The message of any thrown value. Never throws. */
export function messageOf(error: unknown): string {
  const message = ifPossible(() => (error as Error).message);
  if (typeof message === 'string' && message !== '') return message;
  const text = ifPossible(() => String(error));
  if (text !== undefined && text !== '[object Object]') return text;
  return ifPossible(() => JSON.stringify(error)) ?? 'a value that cannot be shown';
}

/** Like `messageOf`, but adds a remedy where Node's message hides the cause. */
export function explanationOf(error: unknown): string {
  const message = messageOf(error);
  if (!/^WebAssembly.*(could not allocate|out of memory)/i.test(message)) return message;
  return (
    `${message}. Each WebAssembly memory reserves up to 10 GB of address space. ` +
    'If ulimit -v limits that, lift the limit, or set NODE_OPTIONS=--disable-wasm-trap-handler.'
  );
}

/** The code of a failed system call, such as ENOENT. */
export function errnoOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? '';
}

/** Runs a write to `path`, and turns its failure into an `IO_FAILED` that names the file. */
export function writing<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (cause) {
    throw writeFailure(path, cause);
  }
}

const BELOW_A_FILE = 'A part of that path is a file, not a folder. Choose another path.';
const NOT_ALLOWED = 'Check that the file and its folder are writable, and that no other program holds the file.';
const WRITE_REMEDIES: Record<string, string> = {
  ENOTDIR: BELOW_A_FILE,
  EEXIST: BELOW_A_FILE,
  EISDIR: 'That is a folder. Name a file.',
  ENAMETOOLONG: 'Choose a shorter name.',
  ELOOP: 'Its symbolic links form a cycle. Choose another path.',
  EPIPE: 'The program that reads the pipe closed it early.',
  EFBIG: 'The file is larger than the disk or ulimit -f allows.',
  EACCES: NOT_ALLOWED,
  EPERM: NOT_ALLOWED,
  EBUSY: NOT_ALLOWED,
  EROFS: NOT_ALLOWED,
};

export function writeFailure(path: string, cause: unknown): MnistTrainError {
  if (cause instanceof MnistTrainError) return cause;
  const remedy = WRITE_REMEDIES[errnoOf(cause)] ?? 'Check that the disk has room and that the folder is writable.';
  return new MnistTrainError('IO_FAILED', `Cannot write ${path} (${messageOf(cause)}). ${remedy}`, { cause });
}

/** Returns undefined if `work` throws. */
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
