// TensorBoard's event file: TFRecords, each holding one `tensorflow.Event` protocol buffer.
import crc32c from 'crc-32/crc32c.js';
import type { Artifact, Histogram } from '../../index.js';
import { DataType, Event, Layout, type SummaryValue } from './tensorboard.generated.js';

const CRC_MASK_DELTA = 0xa282ead8;

type Moment = { step: number; time: number };

/** The first record of a file. `time` is in milliseconds since 1970, here and below. */
export function versionRecord(time: number): Uint8Array {
  return record({ wallTime: time / 1000, fileVersion: 'brain.Event:2' });
}

export function scalarRecord(tag: string, value: number, at: Moment): Uint8Array {
  return summaryRecord({ tag, simpleValue: Math.fround(value) }, at);
}

export function textRecord(tag: string, markdown: string, at: Moment): Uint8Array {
  return stringRecord('text', tag, Buffer.from(markdown), at);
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
  return summaryRecord({ tag, image: { height, width, colorspace: channels, encodedImageString: png } }, at);
}

export function histogramRecord(tag: string, { edges, counts, mean, std }: Histogram, at: Moment): Uint8Array {
  const num = counts.reduce((sum, more) => sum + more);
  const moments = { num, sum: num * mean, sumSquares: num * (mean * mean + std * std) };
  const histo = { min: edges[0], max: edges[counts.length], ...moments, bucketLimit: edges.slice(1), bucket: counts };
  return summaryRecord({ tag, histo }, at);
}

/** A chart in the Custom Scalars tab for each group of tags. TensorBoard uses the last such record. */
export function layoutRecord(groups: ReadonlyMap<string, ReadonlySet<string>>, at: Moment): Uint8Array {
  const exactly = (tag: string): string => `^${tag.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
  const chart = [...groups].map(([title, tags]) => ({ title, multiline: { tag: [...tags].map(exactly) } }));
  const layout = Layout.encode({ category: [{ title: 'Groups', chart }] }).finish();
  return stringRecord('custom_scalars', 'custom_scalars__config__', layout, at);
}

function stringRecord(pluginName: string, tag: string, text: Uint8Array, at: Moment): Uint8Array {
  const tensor = { dtype: DataType.DT_STRING, stringVal: [text] };
  return summaryRecord({ tag, tensor, metadata: { pluginData: { pluginName } } }, at);
}

function summaryRecord(value: SummaryValue, { step, time }: Moment): Uint8Array {
  return record({ wallTime: time / 1000, step, summary: { value: [value] } });
}

/** The event's length in 8 bytes, and then the event, each followed by its checksum. */
function record(event: Event): Uint8Array {
  const data = Event.encode(event).finish();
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
