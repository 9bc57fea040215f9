// Reads the tfjs layers format, as tfjs and the Keras converter write it.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type * as tfjs from '@tensorflow/tfjs';
import { messageOf } from '../../core/errors.js';
import { product } from '../../core/math.js';
import type { Normalization } from '../../core/values.js';
import { isUndecodable, parseJson } from '../../files/text.js';
import type { Expectations, Topology } from '../model.js';
import { checkConnected } from '../topology.js';
import { asTfjsHardSigmoid, checkNothingDropped, fromKeras, savedName } from './keras.js';
import { type Tfjs, topologyOf, variablesOf } from './layers-model.js';
import { withoutKerasPreprocessing } from './preprocessing.js';

const BYTES: Record<string, number> = { float32: 4, int32: 4, float16: 2, uint16: 2, uint8: 1, bool: 1 };

/** What the writers of this format may put in the file. A bare topology has only the fields of `Wrapper`. */
interface ModelFile extends Wrapper {
  format?: string;
  generatedBy?: string;
  modelTopology?: Wrapper;
  weightsManifest?: tfjs.io.WeightsManifestConfig;
  userDefinedMetadata?: { weightsSha256?: string; mnistTrain?: { normalization?: Normalization } };
}

interface Wrapper extends Partial<Topology> {
  /** Only a graph model has it. */
  node?: unknown;
  model_config?: Topology;
  keras_version?: string;
}

export interface ReadModel extends Pick<Expectations, 'normalization' | 'notes'> {
  model: tfjs.LayersModel;
}

/** The file may also be a bare topology, or have no weights. The caller disposes of the model. */
export async function readModelJson(tf: Tfjs, path: string): Promise<ReadModel> {
  const file = parse(await readFile(path));
  const wrapped = file.modelTopology ?? file;
  if (file.format === 'graph-model' || wrapped.node) {
    throw new Error('it is a graph model, which cannot be trained. Convert with --output_format tfjs_layers_model');
  }
  const saved = (wrapped.model_config ?? wrapped) as Topology;
  if (typeof saved.class_name !== 'string' || !saved.config) {
    throw new Error("it has no modelTopology. Give the model.json that tfjs's model.save() writes");
  }
  const topology = fromKeras(saved);
  checkConnected(topology);
  const groups = file.weightsManifest ?? [];
  // tfjs keeps the metadata when it saves new weights, so the checksum is valid only in a file that we wrote.
  const checksum = String(file.generatedBy).startsWith('mnist-train')
    ? file.userDefinedMetadata?.weightsSha256
    : undefined;
  const weights: tfjs.NamedTensorMap = {};
  let model: tfjs.LayersModel | undefined;
  try {
    for (const group of groups) Object.assign(weights, await readGroup(tf, dirname(path), group, checksum));
    const entries = groups.flatMap((group) => group.weights).filter(({ group }) => group !== 'optimizer');
    const unused = new Set(entries.map(({ name }) => name));
    const names = [...unused];
    const take = (name: string): tfjs.Tensor | undefined => {
      const found = savedName(name, names);
      if (found !== undefined) unused.delete(found);
      return found === undefined ? undefined : weights[found];
    };
    const notes = withoutKerasPreprocessing(topology, (name) => take(name)?.dataSync());
    const isKeras3 =
      Number.parseInt(wrapped.keras_version ?? '', 10) >= 3 ||
      /keras v3|"batch_shape"/.test(`${file.generatedBy} ${JSON.stringify(saved)}`);
    const factorOf = isKeras3 ? asTfjsHardSigmoid(topology) : () => 1;
    model = await buildWithKnownShapes(tf, topology);
    checkNothingDropped(topology, topologyOf(model));
    if (groups.length === 0) return { model, notes };
    assignWeights(model, take, factorOf);
    if (unused.size > 0) throw new Error(`no layer takes its weight ${[...unused][0]}`);
    return { model, notes, normalization: savedNormalization(file.userDefinedMetadata?.mnistTrain?.normalization) };
  } catch (error) {
    model?.dispose();
    throw error;
  } finally {
    tf.dispose(weights);
  }
}

/** Keras works out the -1 in a reshape. tfjs leaves it unknown, and then cannot build a layer that needs that size. */
async function buildWithKnownShapes(tf: Tfjs, topology: Topology): Promise<tfjs.LayersModel> {
  const prototype = Object.getPrototypeOf(tf.layers.reshape({ name: 'unused', targetShape: [1] }));
  const { computeOutputShape } = prototype;
  prototype.computeOutputShape = function (shape: (number | null)[]) {
    const sample = shape.slice(1);
    if (!sample.includes(null)) this.targetShape = this.fixUnknownDimension(sample, this.targetShape);
    return computeOutputShape.call(this, shape);
  };
  // tfjs builds the layers before its first await.
  const building = tf.models.modelFromJSON({ modelTopology: structuredClone(topology) as never });
  prototype.computeOutputShape = computeOutputShape;
  return building;
}

function parse(bytes: Buffer): ModelFile {
  try {
    return parseJson(bytes) ?? {};
  } catch (cause) {
    if (isUndecodable(cause)) throw new Error('it is not UTF-8 text, so save it as UTF-8', { cause });
    throw new Error(`it is not valid JSON (${messageOf(cause)})`, { cause });
  }
}

function assignWeights(
  model: tfjs.LayersModel,
  take: (name: string) => tfjs.Tensor | undefined,
  factorOf: (name: string) => number,
): void {
  for (const [name, variable] of variablesOf(model)) {
    const saved = take(name);
    if (!saved) throw new Error(`its weights have no ${name}`);
    if (String(saved.shape) !== String(variable.shape)) {
      throw new Error(`its weight ${name} has the shape [${saved.shape}], not [${variable.shape}]`);
    }
    const scaled = factorOf(name) === 1 ? saved.clone() : saved.mul(factorOf(name));
    (variable.read() as tfjs.Variable).assign(scaled);
    scaled.dispose();
  }
}

function savedNormalization(saved?: Normalization): Normalization | undefined {
  const isValid = ({ mean, std }: Normalization): boolean => Number.isFinite(mean) && Number.isFinite(std) && std > 0;
  if (!saved || ([saved, ...(saved.byChannel ?? [])].every(isValid) && (saved.byChannel?.length ?? 3) === 3))
    return saved;
  throw new Error('the normalization in its userDefinedMetadata is damaged');
}

async function readGroup(
  tf: Tfjs,
  folder: string,
  { paths, weights }: tfjs.io.WeightsManifestConfig[number],
  checksum?: string,
) {
  const readShard = (shard: string) =>
    readFile(resolve(folder, shard)).catch((cause) => {
      throw new Error(`its weights file ${shard} cannot be read (${cause.code}). Put it beside model.json`, { cause });
    });
  const bytes = new Uint8Array(Buffer.concat(await Promise.all(paths.map(readShard))));
  const sizes = weights.map(({ shape, dtype, quantization }) => product(shape) * BYTES[quantization?.dtype ?? dtype]);
  const needed = sizes.reduce((sum, size) => sum + size, 0);
  if (bytes.length !== needed) {
    throw new Error(`its weights in ${paths.join(', ')} have ${bytes.length} bytes, but its manifest lists ${needed}`);
  }
  if (checksum && checksum !== createHash('sha256').update(bytes).digest('hex')) {
    throw new Error(
      `its weights in ${paths.join(', ')} are damaged: their checksum is wrong. Restore them from a copy`,
    );
  }
  return tf.io.decodeWeights(bytes.buffer, weights);
}
