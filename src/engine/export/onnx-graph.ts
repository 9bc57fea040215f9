// Builds an ONNX graph, in the messages of proto/onnx.proto.

import type { Packed } from '../files/quantization.js';
import { bytesOf } from '../files/safetensors.js';
import type { OnnxAttributes } from '../graph/op.js';
import type { AttributeProto, NodeProto, TensorProto, ValueInfoProto } from './onnx.generated.js';
import {
  AttributeProtoAttributeType as AttributeType,
  TensorProtoDataType as DataType,
  ModelProto,
} from './onnx.generated.js';

/** ONNX 1.8, which every current runtime reads. */
const IR_VERSION = 7;
const OPSET = 13;

/** A string names a dynamic dimension. */
type Dimensions = (number | string)[];

export interface GraphHeader {
  name: string;
  version: string;
  description: string;
  metadata: Record<string, string>;
  input: { name: string; shape: Dimensions };
  output: { name: string; shape: Dimensions };
}

/** `constant`, `weights` and `node` return the name of the value that they add. */
export class OnnxGraph {
  readonly #nodes: NodeProto[] = [];
  readonly #initializers: TensorProto[] = [];

  constant(values: Float32Array | BigInt64Array, dims = [values.length]): string {
    return this.#initializer(values instanceof Float32Array ? DataType.FLOAT : DataType.INT64, values, dims);
  }

  /** The value is float32, however it is stored. */
  weights(packed: Packed, dims: number[]): string {
    if (packed.type === 'float32') return this.constant(packed.values, dims);
    if (packed.type === 'float16')
      return this.node('Cast', [this.#initializer(DataType.FLOAT16, packed.values, dims)], { to: DataType.FLOAT });
    // Runtimes fold these three nodes as they load the model. onnxruntime would run a DequantizeLinear at every call.
    const levels = this.node('Cast', [this.#initializer(DataType.INT8, packed.values, dims)], { to: DataType.FLOAT });
    const [zeroPoint, scale] = [packed.zeroPoint, packed.scale].map((it) => this.constant(Float32Array.of(it), []));
    return this.node('Mul', [this.node('Sub', [levels, zeroPoint]), scale]);
  }

  #initializer(dataType: DataType, values: ArrayBufferView, dims: number[]): string {
    const name = `constant_${this.#initializers.length + 1}`;
    this.#initializers.push({ dims, dataType, name, rawData: bytesOf(values) });
    return name;
  }

  node(opType: string, input: string[], attributes: OnnxAttributes = {}, output?: string): string {
    const name = `${opType.toLowerCase()}_${this.#nodes.length + 1}`;
    const attribute = Object.entries(attributes).map(attributeOf);
    this.#nodes.push({ input, output: [output ?? name], name, opType, attribute });
    return output ?? name;
  }

  encode({ name, version, description, metadata, input, output }: GraphHeader): Uint8Array {
    const ends = { input: [valueInfo(input)], output: [valueInfo(output)] };
    return ModelProto.encode({
      irVersion: IR_VERSION,
      producerName: 'mnist-train',
      producerVersion: version,
      docString: description,
      graph: { node: this.#nodes, name, initializer: this.#initializers, ...ends },
      opsetImport: [{ version: OPSET }],
      metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
    }).finish();
  }
}

function attributeOf([name, value]: [string, OnnxAttributes[string]]): AttributeProto {
  if (Array.isArray(value)) return { name, type: AttributeType.INTS, ints: value };
  if (typeof value === 'number') return { name, type: AttributeType.INT, i: value, ints: [] };
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: Buffer.from(value), ints: [] };
  return { name, type: AttributeType.FLOAT, f: value.float, ints: [] };
}

function valueInfo({ name, shape }: GraphHeader['input']): ValueInfoProto {
  const dim = shape.map((side) => (typeof side === 'string' ? { dimParam: side } : { dimValue: side }));
  return { name, type: { tensorType: { elemType: DataType.FLOAT, shape: { dim } } } };
}
