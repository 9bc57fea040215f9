// TensorBoard's event file: TFRecords, each holding one `tensorflow.Event` protocol buffer.
import crc32c from 'crc-32/crc32c.js';
import type { Artifact, Histogram } from '../../index.js';
import { protoMessage } from '../protobuf.js';

// From event.proto, summary.proto, histogram.proto, tensor.proto and the custom scalars' layout.proto.
const Event = protoMessage({ wallTime: 1, step: 2, fileVersion: 3, summary: 5 });
const Summary = protoMessage({ value: 1 });
const Value = protoMessage({ tag: 1, simpleValue: 2, image: 4, histogram: 5, tensor: 8, metadata: 9 });
const Metadata = protoMessage({ pluginData: 1 });
const PluginData = protoMessage({ pluginName: 1 });
const Tensor = protoMessage({ dtype: 1, stringValue: 8 });
const Picture = protoMessage({ height: 1, width: 2, channels: 3, png: 4 });
const Buckets = protoMessage({ min: 1, max: 2, count: 3, sum: 4, sumOfSquares: 5, limit: 6, bucket: 7 });
const Layout = protoMessage({ category: 2 });
const Category = protoMessage({ title: 1, chart: 2 });
const Chart = protoMessage({ title: 1, multiline: 2 });
const Lines = protoMessage({ tagPattern: 1 });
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
  return stringRecord('text', tag, markdown, at);
}

export async function imageRecord(
  tag: string,
  { pixels, height, width, channels }: Artifact & { kind: 'image' },
  at: Moment,
): Promise<Uint8Array> {
  const { default: sharp } = await import('sharp');
  const picture = sharp(pixels, { raw: { height, width, channels }, limitInputPixels: false });
  const png = await picture
    .toColourspace(channels === 1 ? 'b-w' : 'srgb')
    .png()
    .toBuffer();
  return summaryRecord(Value({ tag, image: Picture({ height, width, channels, png }) }), at);
}

export function histogramRecord(tag: string, { edges, counts, mean, std }: Histogram, at: Moment): Uint8Array {
  const double = (value: number) => ({ double: value });
  const count = counts.reduce((sum, more) => sum + more);
  const histogram = Buckets({
    ...{ min: double(edges[0]), max: double(edges[counts.length]), count: double(count) },
    ...{ sum: double(count * mean), sumOfSquares: double(count * (mean * mean + std * std)) },
    ...{ limit: edges.slice(1).map(double), bucket: counts.map(double) },
  });
  return summaryRecord(Value({ tag, histogram }), at);
}

/** A chart in the Custom Scalars tab for each group of tags. TensorBoard follows the last such record. */
export function layoutRecord(groups: ReadonlyMap<string, ReadonlySet<string>>, at: Moment): Uint8Array {
  const exactly = (tag: string): string => `^${tag.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
  const chart = [...groups].map(([title, tags]) =>
    Chart({ title, multiline: Lines({ tagPattern: [...tags].map(exactly) }) }),
  );
  const layout = Layout({ category: Category({ title: 'Groups', chart }) });
  return stringRecord('custom_scalars', 'custom_scalars__config__', layout, at);
}

function stringRecord(pluginName: string, tag: string, stringValue: string | Uint8Array, at: Moment): Uint8Array {
  const metadata = Metadata({ pluginData: PluginData({ pluginName }) });
  return summaryRecord(Value({ tag, tensor: Tensor({ dtype: STRING_DTYPE, stringValue }), metadata }), at);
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
