// TensorBoard's event file: TFRecords, each holding one `tensorflow.Event` protocol buffer.
import { varint } from '../varint.js';

/** Field numbers of event.proto, summary.proto and tensor.proto. */
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2, tensor: 8, metadata: 9 };
const METADATA = { pluginData: 1 };
const PLUGIN_DATA = { pluginName: 1 };
const TENSOR = { dtype: 1, stringValue: 8 };
const STRING_DTYPE = 7;

const WIRE = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 };

/** A record is the data's length (8 bytes), that length's checksum (4), the data, and its checksum (4). */
const [LENGTH_BYTES, HEADER_BYTES, CHECKSUM_BYTES] = [8, 12, 4];

const CRC32C_POLYNOMIAL = 0x82f63b78;
const CRC_MASK_DELTA = 0xa282ead8;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? CRC32C_POLYNOMIAL : 0);
  return crc;
});

/** The first record of a file. `time` is in milliseconds since 1970, here and below. */
export function versionRecord(time: number): Uint8Array {
  return eventRecord(time, 0, delimited(EVENT.fileVersion, Buffer.from('brain.Event:2')));
}

/** Makes the records of one tag. All but the number is encoded once, since a GPU logs many thousands a second. */
export function scalarRecords(tag: string): (value: number, step: number, time: number) => Uint8Array {
  const float = Buffer.alloc(Float32Array.BYTES_PER_ELEMENT);
  const summary = summaryOf(tag, Buffer.of(key(VALUE.simpleValue, WIRE.fixed32)), float);
  return (value, step, time) => {
    summary.writeFloatLE(value, summary.length - float.length);
    return eventRecord(time, step, summary);
  };
}

export function textRecord(tag: string, markdown: string, step: number, time: number): Uint8Array {
  const dtype = Buffer.of(key(TENSOR.dtype, WIRE.varint), STRING_DTYPE);
  const tensor = delimited(VALUE.tensor, dtype, delimited(TENSOR.stringValue, Buffer.from(markdown)));
  const plugin = delimited(METADATA.pluginData, delimited(PLUGIN_DATA.pluginName, Buffer.from('text')));
  return eventRecord(time, step, summaryOf(tag, tensor, delimited(VALUE.metadata, plugin)));
}

function summaryOf(tag: string, ...content: Uint8Array[]): Buffer {
  return delimited(EVENT.summary, delimited(SUMMARY.value, delimited(VALUE.tag, Buffer.from(tag)), ...content));
}

function eventRecord(time: number, step: number, content: Uint8Array): Buffer {
  const stepField = [key(EVENT.step, WIRE.varint), ...varint(step)];
  const length = 1 + Float64Array.BYTES_PER_ELEMENT + stepField.length + content.length;
  const record = Buffer.allocUnsafe(HEADER_BYTES + length + CHECKSUM_BYTES);
  let at = record.writeUInt32LE(0, record.writeUInt32LE(length));
  at = record.writeUInt32LE(maskedCrc(record, 0, LENGTH_BYTES), at);
  record[at++] = key(EVENT.wallTime, WIRE.fixed64);
  at = record.writeDoubleLE(time / 1000, at);
  for (const byte of stepField) record[at++] = byte;
  record.set(content, at);
  record.writeUInt32LE(maskedCrc(record, HEADER_BYTES, HEADER_BYTES + length), HEADER_BYTES + length);
  return record;
}

function delimited(field: number, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  return Buffer.concat([Buffer.of(key(field, WIRE.delimited), ...varint(content.length)), content]);
}

/** One byte, as every field number here is below 16. */
function key(field: number, wireType: number): number {
  return (field << 3) | wireType;
}

function maskedCrc(bytes: Uint8Array, from: number, to: number): number {
  let crc = ~0;
  for (let i = from; i < to; i++) crc = CRC_TABLE[(crc ^ bytes[i]) & 0xff] ^ (crc >>> 8);
  crc = ~crc;
  return (((crc >>> 15) | (crc << 17)) + CRC_MASK_DELTA) >>> 0;
}
