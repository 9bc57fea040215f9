// Stores weights in fewer bits. They are expanded to float32 when they are loaded, so only the files change. The runtime
// uses it too, so nothing here may need Node.

import type { Tensor } from '../core/values.js';

export const QUANTIZATIONS = ['int8', 'float16'] as const;

export type Quantization = (typeof QUANTIZATIONS)[number];

/** An int8 weight is `(stored - zeroPoint) * scale`. There is one scale for a tensor, because tfjs can read no more. */
export type Packed =
  | { type: 'float32'; values: Float32Array }
  | { type: 'float16'; values: Uint16Array }
  | { type: 'int8'; values: Int8Array; scale: number; zeroPoint: number };

const LARGEST_HALF = 65504;

/** Biases and normalization statistics stay in float32, since they are few and their ranges are wide. */
export function pack({ shape, values }: Tensor, quantization?: Quantization): Packed {
  if (!quantization || shape.length < 2) return { type: 'float32', values };
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  if (quantization === 'float16') {
    if (Math.max(most, -least) > LARGEST_HALF) return { type: 'float32', values };
    return { type: 'float16', values: Uint16Array.from(values, numberToHalf) };
  }
  // Zero is one of the levels, so pruned weights stay zero.
  const scale = Math.fround((most - least) / 255) || 1;
  const zeroPoint = Math.round(-least / scale) - 128;
  const levels = Int8Array.from(values, (value) =>
    Math.max(-128, Math.min(127, Math.round(value / scale) + zeroPoint)),
  );
  return { type: 'int8', values: levels, scale, zeroPoint };
}

export function unpack(packed: Packed): Float32Array {
  if (packed.type === 'float32') return packed.values;
  if (packed.type === 'float16') return Float32Array.from(packed.values, halfToNumber);
  return Float32Array.from(packed.values, (level) => (level - packed.zeroPoint) * packed.scale);
}

/** IEEE half precision: a sign, 5 bits of exponent and 10 of fraction. */
export function halfToNumber(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction === 0 ? sign * Infinity : Number.NaN;
  return (sign * (exponent === 0 ? 2 * fraction : (1024 + fraction) * (1 << exponent))) / (1 << 25);
}

/** The nearest half. A fraction that rounds up to 2 carries into the exponent. */
function numberToHalf(value: number): number {
  const magnitude = Math.abs(value);
  const exponent = Math.max(-14, Math.floor(Math.log2(magnitude)));
  return (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + Math.round(magnitude * 2 ** (10 - exponent));
}
