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
import { bytesOf } from '../files/safetensors.js';
import { parseJson } from '../files/text.js';
import { buildGraph } from '../model/build-graph.js';
import { everyLayer } from '../model/topology.js';
import { flatWeights, type SavedModel } from '../model/trained-model.js';
import { withoutRescaling } from '../model/user/preprocessing.js';
import { sha256 } from './checkpoint-file.js';
import { migrateModel } from './migrate.js';
import { modelDescription, modelManifest, parse } from './schemas.js';

export const MANIFEST_FILE = 'model.json';
export const WEIGHTS_FILE = 'weights.bin';

/** `extras` are added to the manifest's `userDefinedMetadata`. */
export function writeModel(dir: string, { topology, tensors, ...metadata }: SavedModel, extras: object = {}): void {
  const entries = Object.entries(tensors);
  const bytes = Buffer.concat(entries.map(([, { values }]) => bytesOf(values)));
  const weights = entries.map(([name, { shape }]) => ({ name, shape, dtype: 'float32' }));
  const weightsSha256 = createHash('sha256').update(bytes).digest('hex');
  const manifest = {
    format: 'layers-model',
    generatedBy: `mnist-train ${packageVersion()}`,
    convertedBy: null,
    modelTopology: topology,
    weightsManifest: [{ paths: [WEIGHTS_FILE], weights }],
    userDefinedMetadata: { ...extras, mnistTrain: metadata, weightsSha256 },
  };
  writeAtomically(join(dir, WEIGHTS_FILE), bytes);
  writeAtomically(join(dir, MANIFEST_FILE), JSON.stringify(manifest));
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
    const all = new Float32Array(bytes.buffer);
    let end = 0;
    const tensors = manifest.weightsManifest[0].weights.map(({ name, shape }) => {
      const begin = end;
      end += product(shape);
      return [name, { shape, values: all.slice(begin, end) }] as const;
    });
    if (end !== all.length) throw new Error(`${WEIGHTS_FILE} does not match ${MANIFEST_FILE}`);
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
