// Reads what engine/export/safetensors.ts writes, without Node's Buffer.

import { ifPossible } from '../engine/core/errors.js';
import { product } from '../engine/core/math.js';
import { isObject, type Tensor } from '../engine/core/values.js';
import { type Packed, unpack } from '../engine/files/quantization.js';
import type { SavedModel } from '../engine/model/trained-model.js';

interface Entry {
  dtype: string;
  shape: number[];
  data_offsets: [begin: number, end: number];
}

type Scale = Pick<Extract<Packed, { type: 'int8' }>, 'scale' | 'zeroPoint'>;

const LENGTH_BYTES = 8;
const VALUE_BYTES: Record<string, number> = { F32: 4, F16: 2, I8: 1 };
const FIELDS = ['name', 'classes', 'height', 'width', 'channels', 'normalization', 'temperature', 'topology'];

/** An error's message completes "Cannot load the model: ...". */
export function readExport(file: ArrayBuffer | ArrayBufferView): SavedModel {
  if (typeof file?.byteLength !== 'number') throw new Error('it is neither an ArrayBuffer nor a Uint8Array');
  const bytes = ArrayBuffer.isView(file)
    ? new Uint8Array(file.buffer, file.byteOffset, file.byteLength)
    : new Uint8Array(file);
  const start = LENGTH_BYTES + bytes.subarray(0, LENGTH_BYTES).reduceRight((length, byte) => 256 * length + byte, 0);
  const header: unknown =
    start <= bytes.length &&
    ifPossible(() => JSON.parse(new TextDecoder().decode(bytes.subarray(LENGTH_BYTES, start))));
  if (!isObject(header)) throw new Error('it is cut short, or is not a safetensors file');

  const { __metadata__, ...entries } = header;
  const metadata: Record<string, string | undefined> = Object(__metadata__);
  const field = (name: string) => JSON.parse(metadata[name] ?? '{}');
  if (FIELDS.some((name) => !metadata[name])) throw new Error('it is a safetensors file, but not an exported model');
  if (!metadata.inputs) throw new Error('an earlier release exported it, without the way to prepare its pictures');
  const scales: Record<string, Scale | undefined> = field('quantization');
  const tensors = Object.entries(entries).map(([name, entry]) => [
    name,
    tensorOf(name, entry as Entry, bytes.subarray(start), scales[name]),
  ]);
  return {
    ...field('inputs'),
    ...Object.fromEntries(FIELDS.map((name) => [name, field(name)])),
    tensors: Object.fromEntries(tensors),
  };
}

function tensorOf(
  name: string,
  { dtype, shape, data_offsets: offsets }: Entry,
  data: Uint8Array,
  scale?: Scale,
): Tensor {
  // A copy, since a Float32Array must start on a multiple of 4.
  const { buffer } = data.slice(...offsets);
  if (buffer.byteLength !== product(shape) * VALUE_BYTES[dtype])
    throw new Error(`its tensor ${name} is cut short or damaged`);
  if (dtype === 'F32') return { shape, values: new Float32Array(buffer) };
  if (dtype === 'F16') return { shape, values: unpack({ type: 'float16', values: new Uint16Array(buffer) }) };
  if (!scale) throw new Error(`its tensor ${name} has no scale`);
  return { shape, values: unpack({ type: 'int8', values: new Int8Array(buffer), ...scale }) };
}
