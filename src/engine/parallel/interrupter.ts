import { MnistTrainError, messageOf } from '../core/errors.js';
import type { RunStatus } from '../core/values.js';

/** Records why a run is ending early. It keeps the first stop request and the first error separately. */
export class Interrupter {
  /** Nonzero once training must end, for any reason. The workers' step coordinator reads it. */
  readonly haltFlag = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  stopReason?: string;
  error?: MnistTrainError;
  interrupted = false;
  readonly #abort = new AbortController();

  /** Ends training. The weights are still evaluated. */
  stop(reason: string): void {
    this.stopReason ??= reason;
    this.#halt();
  }

  /** Ends the run as soon as possible. */
  interrupt(): void {
    this.interrupted = true;
    this.#halt();
    this.#abort.abort();
  }

  /** A later failure is appended to the first one's message, unless it only repeats that message. */
  fail(error: MnistTrainError): void {
    const first = this.error ?? error;
    const isKnown = first === error || first.message.includes(messageOf(error.cause ?? error));
    this.error = isKnown
      ? first
      : new MnistTrainError(first.code, `${first.message}\nAlso: ${error.message}`, { cause: first.cause });
    this.#halt();
    this.#abort.abort(this.error);
  }

  /** Runs `work`, and fails the run with whatever it throws. */
  async guard(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (cause) {
      this.fail(
        cause instanceof MnistTrainError ? cause : new MnistTrainError('WORKER_FAILED', messageOf(cause), { cause }),
      );
    }
  }

  /** Tells the remaining listeners of `signal` that the run is over. */
  close(): void {
    this.#abort.abort();
  }

  /** No more steps are to run. */
  get halted(): boolean {
    return Atomics.load(this.haltFlag, 0) !== 0;
  }

  /** No more work of any kind is to run. */
  get aborted(): boolean {
    return this.signal.aborted;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get status(): RunStatus {
    if (this.error) return 'failed';
    if (this.interrupted) return 'interrupted';
    return this.stopReason === undefined ? 'completed' : 'stopped';
  }

  #halt(): void {
    Atomics.store(this.haltFlag, 0, 1);
  }
}
