// An .rrd file is a header, frames, and once it is finished a footer. Without the footer it still opens.
import xxhash from 'xxhash-wasm';
import { LogFile } from '../../../index.js';
import { encodeFooter, type PlacedChunk } from './footer.js';
import { FORMAT_VERSION, KIND, type Message } from './messages.js';

export const MAGIC = 'RRF2';
const [NO_COMPRESSION, PROTOBUF] = [0, 2];
export const HEADER = Buffer.concat([
  Buffer.from(MAGIC),
  FORMAT_VERSION,
  Uint8Array.of(NO_COMPRESSION, PROTOBUF, 0, 0),
]);
/** The kind and the body's length, 8 bytes each. */
export const FRAME_HEADER_BYTES = 16;
const CHECKSUM_SEED = 7850921;
const { h32Raw } = await xxhash();

/** The prefix of an existing file that a resumed run keeps and appends to. */
export interface KeptPart {
  length: number;
  chunks: PlacedChunk[];
}

export class RrdWriter {
  readonly #file: LogFile;
  readonly #chunks: PlacedChunk[];

  constructor(path: string, kept: KeptPart = { length: 0, chunks: [] }, warn?: (message: string) => void) {
    this.#file = new LogFile(path, kept.length, warn);
    this.#chunks = kept.chunks;
    if (kept.length === 0) this.#file.append(HEADER);
  }

  get length(): number {
    return this.#file.length;
  }

  get checksum(): number {
    return this.#file.checksum;
  }

  write({ kind, body, outline }: Message): void {
    const header = Buffer.allocUnsafe(FRAME_HEADER_BYTES).fill(0);
    header[0] = kind;
    header.writeUIntLE(body.length, 8, 6);
    this.#file.append(header);
    if (outline) this.#chunks.push({ ...outline, offset: this.length, bytes: body.length });
    this.#file.append(body);
  }

  flush(): void {
    this.#file.flush();
  }

  /** Writes the footer, and the trailer that points to it. */
  finish(): void {
    const body = encodeFooter(this.#chunks);
    this.write({ kind: KIND.end, body });
    const trailer = Buffer.alloc(32);
    trailer.writeBigUInt64LE(BigInt(this.length - body.length), 0);
    trailer.writeBigUInt64LE(BigInt(body.length), 8);
    trailer.writeUInt32LE(h32Raw(body, CHECKSUM_SEED), 16);
    trailer.write(`${MAGIC}FOOT`, 20);
    trailer.writeUInt32LE(1, 28);
    this.#file.append(trailer);
    this.close();
  }

  close(): void {
    this.#file.close();
  }
}
