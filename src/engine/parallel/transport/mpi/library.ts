// The few MPI calls that are needed, on any of MPI's three ABIs. Transfers are non-blocking, since a blocking call
// occupies a core and keeps Node from exiting. Only one thread of a process may call MPI at a time.
import { ffi, type Library } from '../../../backends/ffi.js';
import { ifPossible } from '../../../core/errors.js';

export type Family = 'MPICH' | 'Open MPI' | 'the standard ABI';

/** Keeps a reference to its bytes, which MPI uses until the transfer is done. */
export interface Transfer {
  bytes: ArrayBufferView;
  handle: BigUint64Array;
}

interface Constants {
  handle: 'int' | 'uintptr_t';
  world: number | bigint;
  byte: number | bigint;
  serialized: number;
}

/** Large enough for any MPI_Status, and for MPICH's version text. */
const STATUS_BYTES = 64;
const VERSION_BYTES = 8192;

/** koffi unloads a library that is garbage collected. */
const opened = new Map<string, Mpi>();

export function openMpi(path: string): Mpi {
  const mpi = opened.get(path) ?? new Mpi(path, ffi().load(path));
  opened.set(path, mpi);
  return mpi;
}

export class Mpi {
  readonly family: Family;
  readonly #constants: Constants;
  readonly #calls = new Map<string, (...values: unknown[]) => number>();
  readonly #status = new Uint8Array(STATUS_BYTES);
  readonly #number = new Int32Array(1);

  constructor(
    readonly path: string,
    private readonly library: Library,
  ) {
    const addressOf = (symbol: string): bigint => ffi().address(library.symbol(symbol, 'void *'));
    const abi = new Int32Array(1);
    ifPossible(() => this.#call('Abi_get_version(int *, int *)', abi, this.#number));
    const world = ifPossible(() => addressOf('ompi_mpi_comm_world'));
    this.family = abi[0] > 0 ? 'the standard ABI' : world ? 'Open MPI' : 'MPICH';
    if (abi[0] > 0) this.#constants = { handle: 'uintptr_t', world: 0x101, byte: 0x247, serialized: 2048 };
    else if (world) this.#constants = { handle: 'uintptr_t', world, byte: addressOf('ompi_mpi_byte'), serialized: 2 };
    else this.#constants = { handle: 'int', world: 0x44000000, byte: 0x4c00010d, serialized: 2 };
  }

  /** As in "Open MPI v5.0.11". */
  version(): string {
    const text = Buffer.alloc(VERSION_BYTES);
    this.#call('Get_library_version(void *, int *)', text, this.#number);
    return text
      .toString()
      .split(/[\n,\0]/)[0]
      .replace(/\s+/g, ' ');
  }

  /** Call it once in each process. It blocks until all processes have called it. */
  start(): { index: number; count: number; takesThreads: boolean } {
    const { world, serialized } = this.#constants;
    const ask = (call: string, ...values: unknown[]): number => {
      this.#call(call, ...values, this.#number);
      return this.#number[0];
    };
    const takesThreads = ask('Init_thread(void *, void *, int, int *)', null, null, serialized) >= serialized;
    return {
      index: ask('Comm_rank(HANDLE, int *)', world),
      count: ask('Comm_size(HANDLE, int *)', world),
      takesThreads,
    };
  }

  /** Between two processes, transfers of one tag keep their order. */
  begin(direction: 'send' | 'recv', bytes: ArrayBufferView, peer: number, tag: number): Transfer {
    const { world, byte } = this.#constants;
    const handle = new BigUint64Array(1);
    const call = `I${direction}(uintptr_t, int, HANDLE, int, int, HANDLE, void *)`;
    this.#call(call, bytes.byteLength && ffi().address(bytes), bytes.byteLength, byte, peer, tag, world, handle);
    return { bytes, handle };
  }

  isDone({ handle }: Transfer): boolean {
    this.#call('Test(void *, int *, void *)', handle, this.#number, this.#status);
    return this.#number[0] !== 0;
  }

  finish(): void {
    this.#call('Finalize()');
  }

  /** Ends every process. */
  abort(exitCode: number): void {
    this.#call('Abort(HANDLE, int)', this.#constants.world, exitCode);
  }

  /** By default MPI ends all processes at an error, so no result needs checking. */
  #call(signature: string, ...values: unknown[]): void {
    const call =
      this.#calls.get(signature) ??
      this.library.func(`int MPI_${signature.replaceAll('HANDLE', () => this.#constants.handle)}`);
    this.#calls.set(signature, call);
    call(...values);
  }
}
