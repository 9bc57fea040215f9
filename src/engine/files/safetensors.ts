// The safetensors format: the header's length as 8 bytes, a JSON header, then the tensors' bytes, all little-endian.
import { product } from '../core/arithmetic.js';

export interface StoredTensor {
  shape: number[];
  values: Float32Array | Uint8Array;
}

export interface Safetensors {
  metadata: Record<string, string>;
  tensors: Record<string, StoredTensor>;
}

interface Entry {
  dtype: string;
  shape: number[];
  data_offsets: [begin: number, end: number];
}

const LENGTH_BYTES = 8;
/** Of the first tensor, so that a reader can map the file. */
const ALIGNMENT = 8;

export function bytesOf(values: ArrayBufferView): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

/** The metadata comes first in the header, and the tensors keep their order. */
export function encodeSafetensors({ metadata, tensors }: Safetensors): Buffer<ArrayBuffer> {
  let end = 0;
  const entries = Object.entries(tensors).map(([name, { shape, values }]): [string, Entry] => {
    const begin = end;
    end += values.byteLength;
    return [name, { dtype: values instanceof Float32Array ? 'F32' : 'U8', shape, data_offsets: [begin, end] }];
  });
  const json = Buffer.from(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const header = Buffer.alloc(LENGTH_BYTES + Math.ceil(json.length / ALIGNMENT) * ALIGNMENT, ' ');
  header.writeBigUInt64LE(BigInt(header.length - LENGTH_BYTES));
  header.set(json, LENGTH_BYTES);
  return Buffer.concat([header, ...Object.values(tensors).map(({ values }) => bytesOf(values))]);
}

/** Reads the header alone, so it also works on a file whose tensors are unknown or cut short. */
export function decodeMetadata(file: Buffer): Record<string, string | undefined> {
  return readHeader(file).metadata;
}

export function decodeTensors(file: Buffer): Safetensors['tensors'] {
  const { entries, data } = readHeader(file);
  return Object.fromEntries(
    Object.entries(entries).map(([name, { dtype, shape, data_offsets: offsets }]) => {
      // A copy, since a Float32Array must start on a multiple of 4.
      const bytes = new Uint8Array(data.subarray(...offsets));
      const values = dtype === 'F32' ? new Float32Array(bytes.buffer) : bytes;
      const size = product(shape);
      if (!['F32', 'U8'].includes(dtype) || values.length !== size) throw new Error(`its tensor ${name} is malformed`);
      return [name, { shape, values }];
    }),
  );
}

function readHeader(file: Buffer): { metadata: Record<string, string>; entries: Record<string, Entry>; data: Buffer } {
  const end = LENGTH_BYTES + (file.length < LENGTH_BYTES ? 0 : Number(file.readBigUInt64LE()));
  if (end > file.length) throw new Error('it is cut short, or is no safetensors file');
  try {
    const { __metadata__, ...entries } = JSON.parse(file.toString('utf8', LENGTH_BYTES, end));
    return { metadata: { ...__metadata__ }, entries, data: file.subarray(end) };
  } catch (cause) {
    throw new Error('its header is not JSON', { cause });
  }
}
