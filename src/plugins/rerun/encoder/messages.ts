// Rerun's protobuf messages, version 0.31. A file's frames and the live stream carry the same bodies.
import { varint } from '../../varint.js';
import type { ChunkOutline } from './chunk.js';

export const APPLICATION = 'mnist-train';
/** Major, minor, patch and pre-release. */
export const FORMAT_VERSION = Buffer.from([0, 31, 1, 0]);

/** A frame's kind in a file, and the number of its field in the stream's `LogMsg`. */
export const KIND = { end: 0, storeInfo: 1, chunk: 2, activation: 3 } as const;
export const STORE_KIND = { recording: 1, blueprint: 2 } as const;
export const UNCOMPRESSED = 1;
const ARROW_IPC = 1;
const OTHER_SOURCE = 6;
const [TIME_TAG, COUNTER_TAG] = [1, 2].map((field) => Uint8Array.of((field << 3) | 1));

export interface Store {
  kind: keyof typeof STORE_KIND;
  id: string;
}

export interface Message {
  kind: number;
  body: Uint8Array;
  /** A chunk's. */
  outline?: ChunkOutline;
}

type Pieces = Uint8Array[];

export function storeInfo(store: Store, rowId: Uint8Array): Message {
  const source = [...numberField(1, OTHER_SOURCE), ...bytesField(2, textField(1, APPLICATION))];
  const version = numberField(1, FORMAT_VERSION.readInt32LE());
  const info = [...storeField(2, store), ...bytesField(5, source), ...bytesField(6, version)];
  return { kind: KIND.storeInfo, body: Buffer.concat([...idField(1, rowId), ...bytesField(2, info)]) };
}

/** Returns the encoder of one store's chunks. */
export function chunkEncoder(store: Store): (outline: ChunkOutline, payload: Pieces) => Message {
  const shared = Buffer.concat([
    ...storeField(1, store),
    ...numberField(2, UNCOMPRESSED),
    ...numberField(4, ARROW_IPC),
  ]);
  return (outline, payload) => {
    const body = Buffer.concat([
      shared,
      ...numberField(3, outline.payloadBytes),
      ...idField(6, Buffer.from(outline.id, 'hex')),
      ...numberField(7, Number(outline.ranges.length === 0)),
      ...bytesField(5, payload),
    ]);
    return { kind: KIND.chunk, body, outline };
  };
}

/** Makes a blueprint the active one, and the one that the viewer's reset returns to. */
export function activation(blueprint: Store): Message {
  const body = Buffer.concat([...storeField(1, blueprint), ...numberField(2, 1), ...numberField(3, 1)]);
  return { kind: KIND.activation, body };
}

export function storeField(field: number, { kind, id }: Store): Pieces {
  const application = bytesField(3, textField(1, APPLICATION));
  return bytesField(field, [...numberField(1, STORE_KIND[kind]), ...textField(2, id), ...application]);
}

export function numberField(field: number, value: number): Pieces {
  return [Uint8Array.of(field << 3, ...varint(value))];
}

export function bytesField(field: number, content: Pieces): Pieces {
  return [Uint8Array.of((field << 3) | 2, ...varint(byteCount(content))), ...content];
}

export function byteCount(pieces: Pieces): number {
  return pieces.reduce((sum, piece) => sum + piece.length, 0);
}

function textField(field: number, text: string): Pieces {
  return bytesField(field, [Buffer.from(text)]);
}

/** An id's two halves are big-endian everywhere but here, where they are fixed64 fields 1 and 2. */
function idField(field: number, id: Uint8Array): Pieces {
  const halves = Buffer.from(id).swap64();
  return bytesField(field, [TIME_TAG, halves.subarray(0, 8), COUNTER_TAG, halves.subarray(8)]);
}
