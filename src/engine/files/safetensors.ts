// The safetensors format: the header's length as 8 bytes, a JSON header, then the tensors' bytes, all little-endian.
import { product } from '../core/math.js';

export interface StoredTensor {
  shape: number[];
  values: NodeJS.TypedArray;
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

const DTYPES = {
  ...{ F32: Float32Array, F64: Float64Array },
  ...{ U8: Uint8Array, U16: Uint16Array, U32: Uint32Array, U64: BigUint64Array },
  ...{ I8: Int8Array, I16: Int16Array, I32: Int32Array, I64: BigInt64Array },
};

const LENGTH_BYTES = 8;
/** The first tensor is aligned to this, so that a reader can memory-map the file. */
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
    // Uint8ClampedArray has no dtype of its own, and is stored as U8.
    const [dtype] = Object.entries(DTYPES).find(([, { name }]) => name === values[Symbol.toStringTag]) ?? ['U8'];
    return [name, { dtype, shape, data_offsets: [begin, end] }];
  });
  const json = Buffer.from(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const header = Buffer.alloc(LENGTH_BYTES + Math.ceil(json.length / ALIGNMENT) * ALIGNMENT, ' ');
  header.writeBigUInt64LE(BigInt(header.length - LENGTH_BYTES));
  header.set(json, LENGTH_BYTES);
  return Buffer.concat([header, ...Object.values(tensors).map(({ values }) => bytesOf(values))]);
}

/** Reads only the header, so it also works if the tensors are truncated or of unknown types. */
export function decodeMetadata(file: Buffer): Record<string, string | undefined> {
  return readHeader(file).metadata;
}

export function decodeTensors(file: Buffer): Safetensors['tensors'] {
  const { entries, data } = readHeader(file);
  return Object.fromEntries(
    Object.entries(entries).map(([name, { dtype, shape, data_offsets: offsets }]) => {
      // A copy, since a Float32Array must start on a multiple of 4.
      const { buffer } = new Uint8Array(data.subarray(...offsets));
      const values = Object.hasOwn(DTYPES, dtype) ? new DTYPES[dtype as keyof typeof DTYPES](buffer) : undefined;
      if (values?.length !== product(shape)) throw new Error(`its tensor ${name} is malformed`);
      return [name, { shape, values }];
    }),
  );
}

function readHeader(file: Buffer): { metadata: Record<string, string>; entries: Record<string, Entry>; data: Buffer } {
  const end = LENGTH_BYTES + (file.length < LENGTH_BYTES ? 0 : Number(file.readBigUInt64LE()));
  if (end > file.length) throw new Error('it is cut short, or is not a safetensors file');
  try {
    const { __metadata__, ...entries } = JSON.parse(file.toString('utf8', LENGTH_BYTES, end));
    return { metadata: { ...__metadata__ }, entries, data: file.subarray(end) };
  } catch (cause) {
    throw new Error('its header is not JSON', { cause });
  }
}
