// Rerun's protobuf messages, version 0.31. A file's frames and the live stream carry the same bodies.
import { protoMessage } from '../../protobuf.js';
import type { ChunkOutline, Store } from './outline.js';

const APPLICATION = 'mnist-train';
/** Major, minor, patch and pre-release. */
export const FORMAT_VERSION = Buffer.from([0, 31, 1, 0]);

/** A frame's kind in a file, and the number of its field in the stream's `LogMsg`. */
export const KIND = { end: 0, storeInfo: 1, chunk: 2, activation: 3 } as const;
export const STORE_KIND = { recording: 1, blueprint: 2 } as const;
export const UNCOMPRESSED = 1;
const ARROW_IPC = 1;
const OTHER_SOURCE = 6;

const StoreId = protoMessage({ kind: 1, recordingId: 2, application: 3 });
const Name = protoMessage({ name: 1 });
const Tuid = protoMessage({ time: 1, counter: 2 });
const StoreSource = protoMessage({ kind: 1, extra: 2 });
const StoreVersion = protoMessage({ bits: 1 });
const StoreInfo = protoMessage({ storeId: 2, source: 5, version: 6 });
const SetStoreInfo = protoMessage({ rowId: 1, info: 2 });
const ArrowMsg = protoMessage({
  storeId: 1,
  compression: 2,
  size: 3,
  encoding: 4,
  payload: 5,
  chunkId: 6,
  isStatic: 7,
});
const Activation = protoMessage({ storeId: 1, makeActive: 2, makeDefault: 3 });

export interface Message {
  kind: number;
  body: Uint8Array;
  /** A chunk's. */
  outline?: ChunkOutline;
}

export function storeInfo(store: Store, rowId: Buffer): Message {
  const info = StoreInfo({
    storeId: storeId(store),
    source: StoreSource({ kind: OTHER_SOURCE, extra: Name({ name: APPLICATION }) }),
    version: StoreVersion({ bits: FORMAT_VERSION.readInt32LE() }),
  });
  return { kind: KIND.storeInfo, body: SetStoreInfo({ rowId: tuid(rowId), info }) };
}

export function chunkMessage(outline: ChunkOutline, payload: Uint8Array): Message {
  const body = ArrowMsg({
    storeId: storeId(outline.store),
    compression: UNCOMPRESSED,
    size: payload.length,
    encoding: ARROW_IPC,
    chunkId: tuid(Buffer.from(outline.id, 'hex')),
    isStatic: Number(outline.ranges.length === 0),
    payload,
  });
  return { kind: KIND.chunk, body, outline };
}

/** Makes a blueprint the active one, and the one that the viewer's reset returns to. */
export function activation(blueprint: Store): Message {
  return { kind: KIND.activation, body: Activation({ storeId: storeId(blueprint), makeActive: 1, makeDefault: 1 }) };
}

export function storeId({ kind, id }: Store): Uint8Array {
  return StoreId({ kind: STORE_KIND[kind], recordingId: id, application: Name({ name: APPLICATION }) });
}

function tuid(id: Buffer): Uint8Array {
  return Tuid({ time: id.readBigUInt64BE(0), counter: id.readBigUInt64BE(8) });
}
