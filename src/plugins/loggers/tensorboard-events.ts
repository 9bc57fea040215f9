// TensorBoard's event file: TFRecords, each holding one `tensorflow.Event` protocol buffer.
import crc32c from 'crc-32/crc32c.js';
import { protoMessage } from '../protobuf.js';

// From event.proto, summary.proto and tensor.proto.
const Event = protoMessage({ wallTime: 1, step: 2, fileVersion: 3, summary: 5 });
const Summary = protoMessage({ value: 1 });
const Value = protoMessage({ tag: 1, simpleValue: 2, tensor: 8, metadata: 9 });
const Metadata = protoMessage({ pluginData: 1 });
const PluginData = protoMessage({ pluginName: 1 });
const Tensor = protoMessage({ dtype: 1, stringValue: 8 });
const STRING_DTYPE = 7;

const CRC_MASK_DELTA = 0xa282ead8;

type Moment = { step: number; time: number };

/** The first record of a file. `time` is in milliseconds since 1970, here and below. */
export function versionRecord(time: number): Uint8Array {
  return record(Event({ wallTime: { double: time / 1000 }, fileVersion: 'brain.Event:2' }));
}

export function scalarRecord(tag: string, value: number, at: Moment): Uint8Array {
  return summaryRecord(Value({ tag, simpleValue: { float: value } }), at);
}

export function textRecord(tag: string, markdown: string, at: Moment): Uint8Array {
  const tensor = Tensor({ dtype: STRING_DTYPE, stringValue: markdown });
  const metadata = Metadata({ pluginData: PluginData({ pluginName: 'text' }) });
  return summaryRecord(Value({ tag, tensor, metadata }), at);
}

function summaryRecord(value: Uint8Array, { step, time }: Moment): Uint8Array {
  return record(Event({ wallTime: { double: time / 1000 }, step, summary: Summary({ value }) }));
}

/** The data's length in 8 bytes, and then the data, each followed by its checksum. */
function record(data: Uint8Array): Uint8Array {
  const length = Buffer.alloc(8);
  length.writeUInt32LE(data.length);
  return Buffer.concat([length, maskedCrc(length), data, maskedCrc(data)]);
}

function maskedCrc(bytes: Uint8Array): Uint8Array {
  const crc = crc32c.buf(bytes);
  const masked = Buffer.alloc(4);
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + CRC_MASK_DELTA) >>> 0);
  return masked;
}
