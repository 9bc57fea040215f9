// A trained model on disk, in the tfjs layers format.

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { packageVersion } from '../core/environment.js';
import { MnistTrainError, messageOf } from '../core/errors.js';
import { product } from '../core/math.js';
import { imageShape } from '../core/shape.js';
import { writeAtomically } from '../files/atomic-write.js';
import { type Packed, pack, type Quantization, unpack } from '../files/quantization.js';
import { bytesOf } from '../files/safetensors.js';
import { parseJson } from '../files/text.js';
import { buildGraph } from '../model/build-graph.js';
import { everyLayer } from '../model/topology.js';
import { flatWeights, type SavedModel } from '../model/trained-model.js';
import { withoutRescaling } from '../model/user/preprocessing.js';
import { sha256 } from './checkpoint-file.js';
import { migrateModel } from './migrate.js';
import { modelDescription, modelManifest, parse } from './schemas.js';

const MANIFEST_FILE = 'model.json';
const WEIGHTS_FILE = 'weights.bin';

const VALUE_BYTES = { float32: 4, float16: 2, uint8: 1 };

export function writeModel(dir: string, model: SavedModel): void {
  for (const [name, bytes] of Object.entries(modelFiles(model))) writeAtomically(join(dir, name), bytes);
}

/** The files' contents by name, in the order of writing. `extras` are added to the manifest's `userDefinedMetadata`. */
export function modelFiles(
  { topology, tensors, ...metadata }: SavedModel,
  extras: object = {},
  quantization?: Quantization,
): Record<string, Uint8Array> {
  const entries = Object.entries(tensors).map(([name, tensor]) => ({
    name,
    shape: tensor.shape,
    ...inTfjsForm(pack(tensor, quantization)),
  }));
  const bytes = Buffer.concat(entries.map(({ values }) => bytesOf(values)));
  const weights = entries.map(({ name, shape, quantization }) => ({ name, shape, dtype: 'float32', quantization }));
  const weightsSha256 = createHash('sha256').update(bytes).digest('hex');
  const manifest = {
    format: 'layers-model',
    generatedBy: `mnist-train ${packageVersion()}`,
    convertedBy: null,
    modelTopology: topology,
    weightsManifest: [{ paths: [WEIGHTS_FILE], weights }],
    userDefinedMetadata: { ...extras, mnistTrain: metadata, weightsSha256 },
  };
  return { [WEIGHTS_FILE]: bytes, [MANIFEST_FILE]: Buffer.from(JSON.stringify(manifest)) };
}

type TfjsQuantization = { dtype: 'float16' } | { dtype: 'uint8'; scale: number; min: number };

/** tfjs has only unsigned levels, and reads them as `min + level * scale`. */
function inTfjsForm(packed: Packed): { values: ArrayBufferView; quantization?: TfjsQuantization } {
  if (packed.type === 'float32') return packed;
  if (packed.type === 'float16') return { values: packed.values, quantization: { dtype: 'float16' } };
  const { values, scale, zeroPoint } = packed;
  const quantization = { dtype: 'uint8', scale, min: -(zeroPoint + 128) * scale } as const;
  return { values: Uint8Array.from(values, (level) => level + 128), quantization };
}

function fromTfjsForm(bytes: ArrayBuffer, quantization?: TfjsQuantization): Float32Array {
  if (!quantization) return new Float32Array(bytes);
  if (quantization.dtype === 'float16') return unpack({ type: 'float16', values: new Uint16Array(bytes) });
  return Float32Array.from(new Uint8Array(bytes), (level) => quantization.min + level * quantization.scale);
}

/** A model's folder, given either that folder or its model.json. */
export function modelFolder(path: string): string | undefined {
  const dir = basename(path) === MANIFEST_FILE ? dirname(path) : path;
  return existsSync(join(dir, MANIFEST_FILE)) ? dir : undefined;
}

/** A run's model/, or a tfjs export. */
export async function readModelOrExport(dir: string): Promise<SavedModel> {
  const remedy = 'Give a run, its model folder, or its tfjs export, as mnist-train wrote it.';
  return withoutRescaling(await readModel(dir, remedy));
}

/** Reads what `writeModel` wrote. `remedy` ends the message if that fails. */
export async function readModel(dir: string, remedy: string): Promise<SavedModel> {
  try {
    const manifest = parse(modelManifest, parseJson(await readFile(join(dir, MANIFEST_FILE))));
    const { mnistTrain, weightsSha256 } = manifest.userDefinedMetadata;
    const description = parse(modelDescription, { ...migrateModel(mnistTrain), topology: manifest.modelTopology });
    const bytes = new Uint8Array(await readFile(join(dir, WEIGHTS_FILE)));
    if ((await sha256(bytes)) !== weightsSha256) throw new Error(`the checksum of ${WEIGHTS_FILE} is wrong`);
    let end = 0;
    const tensors = manifest.weightsManifest[0].weights.map(({ name, shape, quantization }) => {
      const begin = end;
      end += product(shape) * VALUE_BYTES[quantization?.dtype ?? 'float32'];
      return [name, { shape, values: fromTfjsForm(bytes.buffer.slice(begin, end), quantization) }] as const;
    });
    if (end !== bytes.length) throw new Error(`${WEIGHTS_FILE} does not match ${MANIFEST_FILE}`);
    const model = { ...description, tensors: Object.fromEntries(tensors) };
    checkLayers(model);
    return model;
  } catch (cause) {
    throw new MnistTrainError('INVALID_RUN', `Cannot use the model in ${dir}: ${messageOf(cause)}. ${remedy}`, {
      cause,
    });
  }
}

/** The checksum covers only the weights, and all later code trusts the topology. */
function checkLayers(model: SavedModel): void {
  try {
    if (everyLayer(model.topology).some((layer) => typeof layer.class_name !== 'string')) throw new Error('no class');
    const graph = buildGraph(model.topology, imageShape(model));
    if ('tensors' in graph) flatWeights(graph.tensors, model.tensors);
  } catch (cause) {
    throw new Error(`the layers in ${MANIFEST_FILE} are damaged (${messageOf(cause).replace(/\.$/, '')})`, { cause });
  }
}
