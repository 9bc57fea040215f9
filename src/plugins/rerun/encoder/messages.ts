// Rerun's messages, as proto/rerun.proto defines them. A file's frames and the live stream carry the same bodies.
import type { ChunkOutline, Store } from './outline.js';
import type { StoreId, Tuid } from './rerun.generated.js';
import {
  ArrowMsg,
  BlueprintActivationCommand,
  Compression,
  Encoding,
  SetStoreInfo,
  StoreKind,
  StoreSourceKind,
} from './rerun.generated.js';

const APPLICATION = 'mnist-train';
/** Major, minor, patch and pre-release. */
export const FORMAT_VERSION = Buffer.from([0, 31, 1, 0]);

/** A frame's kind in a file. */
export const KIND = { end: 0, storeInfo: 1, chunk: 2, activation: 3 } as const;

export interface Message {
  kind: number;
  body: Uint8Array;
  /** Set for a chunk. */
  outline?: ChunkOutline;
}

export function storeInfo(store: Store, rowId: Buffer): Message {
  const info = {
    storeId: storeId(store),
    storeSource: { kind: StoreSourceKind.STORE_SOURCE_KIND_OTHER, extra: { payload: Buffer.from(APPLICATION) } },
    storeVersion: { crateVersionBits: FORMAT_VERSION.readInt32LE() },
  };
  return { kind: KIND.storeInfo, body: SetStoreInfo.encode({ rowId: tuid(rowId), info }).finish() };
}

export function chunkMessage(outline: ChunkOutline, payload: Uint8Array): Message {
  const body = ArrowMsg.encode({
    storeId: storeId(outline.store),
    compression: Compression.COMPRESSION_NONE,
    uncompressedSize: payload.length,
    encoding: Encoding.ENCODING_ARROW_IPC,
    chunkId: tuid(Buffer.from(outline.id, 'hex')),
    isStatic: outline.ranges.length === 0,
    payload,
  }).finish();
  return { kind: KIND.chunk, body, outline };
}

/** Makes a blueprint the active one, and the one that the viewer's reset returns to. */
export function activation(blueprint: Store): Message {
  const command = { blueprintId: storeId(blueprint), makeActive: true, makeDefault: true };
  return { kind: KIND.activation, body: BlueprintActivationCommand.encode(command).finish() };
}

export function storeId({ kind, id }: Store): StoreId {
  const storeKind = kind === 'blueprint' ? StoreKind.STORE_KIND_BLUEPRINT : StoreKind.STORE_KIND_RECORDING;
  return { kind: storeKind, recordingId: id, applicationId: { id: APPLICATION } };
}

export function storeOf(id: StoreId | undefined): Store {
  return { kind: id?.kind === StoreKind.STORE_KIND_BLUEPRINT ? 'blueprint' : 'recording', id: id?.recordingId ?? '' };
}

function tuid(id: Buffer): Tuid {
  return { timeNs: String(id.readBigUInt64BE(0)), inc: String(id.readBigUInt64BE(8)) };
}
