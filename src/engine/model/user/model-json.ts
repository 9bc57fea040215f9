// Reads the tfjs layers format, as tfjs and the Keras converter write it.
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type * as tfjs from '@tensorflow/tfjs';
import { product } from '../../core/arithmetic.js';
import { messageOf } from '../../core/errors.js';
import { decodeText } from '../../files/text.js';
import { checkConnected } from '../graph.js';
import type { Topology } from '../model.js';
import { checkNothingDropped, fromKeras, savedName } from './keras.js';
import { type Tfjs, topologyOf, variablesOf } from './layers-model.js';

const BYTES: Record<string, number> = { float32: 4, int32: 4, float16: 2, uint16: 2, uint8: 1, bool: 1 };

/** The file may also be a bare topology, or have no weights. The caller disposes of the model. */
export async function readModelJson(tf: Tfjs, path: string): Promise<tfjs.LayersModel> {
  const file = parse(await readFile(path));
  const wrapped = file?.modelTopology ?? file;
  if (file?.format === 'graph-model' || wrapped?.node) {
    throw new Error('it is a graph model, which cannot be trained. Convert with --output_format tfjs_layers_model');
  }
  const saved: Topology | undefined = wrapped?.model_config ?? wrapped;
  if (typeof saved?.class_name !== 'string' || !saved.config) {
    throw new Error("it has no modelTopology. Give the model.json that tfjs's model.save() writes");
  }
  const topology = fromKeras(saved);
  checkConnected(topology);
  const model = await tf.models.modelFromJSON({ modelTopology: structuredClone(topology) as never });
  try {
    checkNothingDropped(topology, topologyOf(model));
    if (file.weightsManifest?.length) await loadWeights(tf, model, file.weightsManifest, dirname(path));
    return model;
  } catch (error) {
    model.dispose();
    throw error;
  }
}

function parse(bytes: Buffer) {
  try {
    return JSON.parse(decodeText(bytes));
  } catch (cause) {
    throw new Error(`it is not valid JSON (${messageOf(cause)})`, { cause });
  }
}

async function loadWeights(tf: Tfjs, model: tfjs.LayersModel, groups: tfjs.io.WeightsManifestConfig, folder: string) {
  const saved: tfjs.NamedTensorMap = {};
  try {
    for (const { paths, weights } of groups) Object.assign(saved, await readGroup(tf, folder, paths, weights));
    const entries = groups.flatMap(({ weights }) => weights).filter(({ group }) => group !== 'optimizer');
    const names = entries.map(({ name }) => name);
    const unused = new Set(names);
    for (const [name, variable] of variablesOf(model)) {
      const found = savedName(name, names);
      if (found === undefined) throw new Error(`its weights have no ${name}`);
      if (String(saved[found].shape) !== String(variable.shape)) {
        throw new Error(`its weight ${found} has the shape [${saved[found].shape}], not [${variable.shape}]`);
      }
      (variable.read() as tfjs.Variable).assign(saved[found]);
      unused.delete(found);
    }
    if (unused.size > 0) throw new Error(`no layer takes its weight ${[...unused][0]}`);
  } finally {
    tf.dispose(saved);
  }
}

async function readGroup(tf: Tfjs, folder: string, paths: string[], weights: tfjs.io.WeightsManifestEntry[]) {
  const readShard = (shard: string) =>
    readFile(resolve(folder, shard)).catch((cause) => {
      throw new Error(`its weights file ${shard} cannot be read (${cause.code}). Put it beside model.json`, { cause });
    });
  const bytes = new Uint8Array(Buffer.concat(await Promise.all(paths.map(readShard))));
  const sizes = weights.map(({ shape, dtype, quantization }) => product(shape) * BYTES[quantization?.dtype ?? dtype]);
  const needed = sizes.reduce((sum, size) => sum + size, 0);
  if (bytes.length !== needed) {
    throw new Error(`its weights in ${paths.join(', ')} have ${bytes.length} bytes, where it lists ${needed}`);
  }
  return tf.io.decodeWeights(bytes.buffer, weights);
}
