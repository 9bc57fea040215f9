// Builds an ONNX graph and encodes it. The field numbers are those of onnx.proto.

import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { bytesOf } from '../files/safetensors.js';
import type { OnnxAttributes } from '../graph/op.js';

/** ONNX 1.8, which every current runtime reads. */
const IR_VERSION = 7;
const OPSET = 13;
const DATA_TYPE = { float: 1, int64: 7 };
const ATTRIBUTE_TYPE = { float: 1, int: 2, ints: 7 };

const FIELDS = {
  model: {
    irVersion: 1,
    producerName: 2,
    producerVersion: 3,
    docString: 6,
    graph: 7,
    opsetImport: 8,
    metadataProps: 14,
  },
  operatorSet: { version: 2 },
  entry: { key: 1, value: 2 },
  graph: { node: 1, name: 2, initializer: 5, input: 11, output: 12 },
  node: { input: 1, output: 2, name: 3, opType: 4, attribute: 5 },
  attribute: { name: 1, f: 2, i: 3, ints: 8, type: 20 },
  tensor: { dims: 1, dataType: 2, name: 8, rawData: 9 },
  valueInfo: { name: 1, type: 2 },
  type: { tensorType: 1 },
  tensorType: { elemType: 1, shape: 2 },
  shape: { dim: 1 },
  dimension: { dimValue: 1, dimParam: 2 },
};

/** A number is a whole one. Bytes may be an encoded message. */
type Field = number | { float: number } | string | Uint8Array;
/** A string is the name of a length that varies. */
type Dimensions = (number | string)[];

export interface GraphHeader {
  name: string;
  version: string;
  description: string;
  metadata: Record<string, string>;
  input: { name: string; shape: Dimensions };
  output: { name: string; shape: Dimensions };
}

/** Its methods return the name of the value that they add. */
export class OnnxGraph {
  readonly #nodes: Uint8Array[] = [];
  readonly #initializers: Uint8Array[] = [];

  constant(values: Float32Array | BigInt64Array, dims = [values.length]): string {
    const name = `constant_${this.#initializers.length + 1}`;
    const dataType = values instanceof Float32Array ? DATA_TYPE.float : DATA_TYPE.int64;
    this.#initializers.push(encode('tensor', { dims, dataType, name, rawData: bytesOf(values) }));
    return name;
  }

  node(opType: string, input: string[], attributes: OnnxAttributes = {}, output?: string): string {
    const name = `${opType.toLowerCase()}_${this.#nodes.length + 1}`;
    const attribute = Object.entries(attributes).map(([key, value]) => {
      if (Array.isArray(value)) return encode('attribute', { name: key, ints: value, type: ATTRIBUTE_TYPE.ints });
      if (typeof value === 'number') return encode('attribute', { name: key, i: value, type: ATTRIBUTE_TYPE.int });
      return encode('attribute', { name: key, f: value, type: ATTRIBUTE_TYPE.float });
    });
    this.#nodes.push(encode('node', { input, output: output ?? name, name, opType, attribute }));
    return output ?? name;
  }

  encode({ name, version, description, metadata, input, output }: GraphHeader): Uint8Array {
    const ends = { input: valueInfo(input), output: valueInfo(output) };
    return encode('model', {
      irVersion: IR_VERSION,
      producerName: 'mnist-train',
      producerVersion: version,
      docString: description,
      graph: encode('graph', { node: this.#nodes, name, initializer: this.#initializers, ...ends }),
      opsetImport: encode('operatorSet', { version: OPSET }),
      metadataProps: Object.entries(metadata).map(([key, value]) => encode('entry', { key, value })),
    });
  }
}

function valueInfo({ name, shape }: GraphHeader['input']): Uint8Array {
  const dim = shape.map((side) =>
    encode('dimension', typeof side === 'string' ? { dimParam: side } : { dimValue: side }),
  );
  const tensorType = encode('tensorType', { elemType: DATA_TYPE.float, shape: encode('shape', { dim }) });
  return encode('valueInfo', { name, type: encode('type', { tensorType }) });
}

function encode<Message extends keyof typeof FIELDS>(
  message: Message,
  fields: { [Name in keyof (typeof FIELDS)[Message]]?: Field | Field[] },
): Uint8Array {
  const writer = new BinaryWriter();
  for (const [name, number] of Object.entries(FIELDS[message])) {
    for (const value of [(fields as Record<string, Field | Field[] | undefined>)[name] ?? []].flat()) {
      if (typeof value === 'number') writer.tag(number, WireType.Varint).int64(value);
      else if (typeof value === 'string') writer.tag(number, WireType.LengthDelimited).string(value);
      else if (value instanceof Uint8Array) writer.tag(number, WireType.LengthDelimited).bytes(value);
      else writer.tag(number, WireType.Bit32).float(value.float);
    }
  }
  return writer.finish();
}
