import { imageShape } from '../core/shape.js';
import { pack, type Quantization } from '../files/quantization.js';
import { encodeSafetensors } from '../files/safetensors.js';
import type { SavedModel } from '../model/trained-model.js';

/** The weights in tfjs's layouts. The metadata has everything else needed to use them, as JSON values. */
export function encodeSafetensorsModel(model: SavedModel, quantization?: Quantization): Uint8Array<ArrayBuffer> {
  const { name, classes, normalization, topology, temperature = 1, framing, intensity, texture, leastLead } = model;
  const scales: Record<string, { scale: number; zeroPoint: number }> = {};
  const tensors = Object.entries(model.tensors).map(([name, tensor]) => {
    const packed = pack(tensor, quantization);
    if (packed.type === 'int8') scales[name] = { scale: packed.scale, zeroPoint: packed.zeroPoint };
    return [name, { shape: tensor.shape, values: packed.values }];
  });
  const about = Object.entries({
    ...{ name, classes, ...imageShape(model), normalization, temperature, topology },
    inputs: { framing, intensity, texture, leastLead },
    ...(quantization === 'int8' && { quantization: scales }),
  });
  const metadata = Object.fromEntries(about.map(([key, value]) => [key, JSON.stringify(value)]));
  const file = encodeSafetensors({ metadata, tensors: Object.fromEntries(tensors) });
  // Node 20 has no array of halves, so they were encoded as 16-bit integers. The metadata's quotes are escaped.
  const header = file.subarray(0, 8 + file.readUInt32LE());
  header.write(header.toString('latin1').replaceAll('"dtype":"U16"', '"dtype":"F16"'), 'latin1');
  return file;
}
