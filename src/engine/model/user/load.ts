// Turns a user's model, in any of its forms, into plain data.

import { existsSync, statSync } from 'node:fs';
import { basename, extname, join, resolve } from 'node:path';
import type * as tfjs from '@tensorflow/tfjs';
import { MnistTrainError, messageOf } from '../../core/errors.js';
import { didYouMean } from '../../core/settings.js';
import { imageShape } from '../../core/shape.js';
import { unlessStalled } from '../../core/unless-stalled.js';
import type { TensorSpec } from '../../graph/weights.js';
import { weightCount } from '../../graph/weights.js';
import { buildGraph } from '../build-graph.js';
import { BUILT_IN_MODELS, BUILT_IN_NAMES } from '../built-in.js';
import type { Model, Topology, TrainedModel } from '../model.js';
import { type ClassificationTask, type ModelBuilder, type ModelSource, SAVED_MODEL_FILES } from '../model.js';
import { everyLayer, isContainer, renumbering } from '../topology.js';
import { namedTensors } from '../trained-model.js';
import {
  checkNumbers,
  checkRuns,
  checkShapes,
  checkTrainable,
  customLayer,
  layerThatThrew,
  observeFailures,
} from './check-model.js';
import { findTfjs } from './find-tfjs.js';
import { frozenLayers, instantiate, type Tfjs, tensorSpecs, topologyOf, variablesOf } from './layers-model.js';
import { type ReadModel, readModelJson } from './model-json.js';
import { importBuilder, isLayersModel, registerCustomLayers, runBuilder } from './model-module.js';
import { takeOwnScaling } from './preprocessing.js';
import { currentValues, observeInitializers, seededValues, seemsFresh, wasSet } from './starting-weights.js';

type UserModel = Omit<Model, 'learningRate'>;

const MODULE_EXTENSIONS = ['.ts', '.mts', '.cts', '.js', '.mjs', '.cjs'];
const FORMS = `${BUILT_IN_NAMES}, a .ts or .js module, or a tfjs model.json`;
const REBUILD = 'which cannot be trained here. Write its layers as a tfjs model, in a .ts or .js module';
const FOREIGN_MODELS: [extension: RegExp, problem: string][] = [
  [/\.(h5|hdf5)$/i, 'a Keras model. Make a model.json of it with tensorflowjs_converter --input_format keras'],
  [/\.keras$/i, 'a Keras model. Save it as .h5, and convert that with tensorflowjs_converter --input_format keras'],
  [/\.(pt|pth|ckpt)$/i, `a PyTorch file, ${REBUILD}`],
  [/\.(onnx|tflite|pb)$/i, `a model for inference only, ${REBUILD}`],
];
const UNKNOWN_CLASS_REMEDY =
  "If it is Keras's, save the model without it. If it is your own, give a module that passes it to tf.serialization.registerClass";

export async function loadUserModel(source: ModelSource, task: ClassificationTask, seed: number): Promise<UserModel> {
  if (typeof source === 'function') {
    return refusing('The model function', async (tf) => {
      const model = await runBuilder(tf, source as ModelBuilder<Tfjs>, task);
      return describe(tf, model, task, { name: source.name || 'model', seed, renumber: true });
    });
  }
  if (typeof source !== 'string') {
    if (!isLayersModel(source))
      invalid(`The model is an object, but not a LayersModel. Give a LayersModel, a builder function, ${FORMS}.`);
    return refusing(`The model ${source.name}`, (tf) => describe(tf, source, task, { name: source.name }));
  }
  const path = modelFile(source);
  return refusing(`The model ${source}`, async (tf) => {
    if (extname(path).toLowerCase() !== '.json') {
      const model = await runBuilder(tf, await importBuilder(tf, path), task);
      return describe(tf, model, task, { name: basename(path), seed, renumber: true, module: path });
    }
    const { model, ...saved } = await readModelJson(tf, path);
    return describe(tf, model, task, { name: basename(path), seed, saved }).finally(() => model.dispose());
  });
}

/** The layout of a trained model's weights, read through tfjs. It is for models that cannot be built as a graph. */
export function restoredTensors(trained: TrainedModel): Promise<TensorSpec[]> {
  return refusing(`The model ${trained.name}`, async (tf) => {
    const task = { ...trained, ...imageShape(trained) };
    if (trained.layerModule !== undefined) await registerCustomLayers(tf, trained.layerModule, task);
    const model = await instantiate(tf, trained.topology, trained.tensors);
    const tensors = tensorSpecs(model, trained.topology);
    model.dispose();
    return tensors;
  });
}

/** Resolves a folder to its model.json, and a run folder to its model/model.json. */
function modelFile(source: string): string {
  const path = resolve(source);
  if (!existsSync(path)) {
    const hint = didYouMean(source, Object.keys(BUILT_IN_MODELS)) || ` Use ${FORMS}.`;
    invalid(`There is no model or file named ${source}.${hint}`);
  }
  if (statSync(path).isDirectory()) {
    const inside = SAVED_MODEL_FILES.map((file) => join(path, file)).find(existsSync);
    if (inside === undefined && existsSync(join(path, 'run.json'))) {
      const remedy = `Resume it, or export its last checkpoint as tfjs and give that folder as \`model\`.`;
      invalid(`The run in ${source} has no final model, because it has not finished. ${remedy}`);
    }
    return inside ?? invalid(`The folder ${source} has no model.json. Use ${FORMS}.`);
  }
  if ([...MODULE_EXTENSIONS, '.json'].includes(extname(path).toLowerCase())) return path;
  const known = FOREIGN_MODELS.find(([extension]) => extension.test(path))?.[1];
  return invalid(
    `${source} is ${known ?? `not a kind of model that can be read. Use ${FORMS}, which tensorflowjs_converter makes`}.`,
  );
}

interface Origin {
  name: string;
  /** Without a seed, the model's current weights are the starting weights, even if they are random. */
  seed?: number;
  renumber?: boolean;
  module?: string;
  saved?: Omit<ReadModel, 'model'>;
}

async function describe(
  tf: Tfjs,
  model: tfjs.LayersModel,
  task: ClassificationTask,
  origin: Origin,
): Promise<UserModel> {
  const { name, seed, module } = origin;
  const custom = customLayer(tf, model);
  if (custom && module === undefined) {
    throw new Error(
      `layer ${custom.name} is a custom layer, which workers can load only from a file. Give a module's path`,
    );
  }
  const written = withFrozenLayers(model);
  const input = checkShapes(model, written, task);
  checkNumbers(written);
  checkTrainable(model);
  const rename = origin.renumber ? renumbering(written) : (text: string) => text;
  const topology: Topology = JSON.parse(rename(JSON.stringify(written)));
  const scaling = takeOwnScaling(topology, input.channels);
  const graph = buildGraph(topology, input);
  const tensors =
    'tensors' in graph ? graph.tensors : tensorSpecs(model).map((spec) => ({ ...spec, name: rename(spec.name) }));

  const weights = new Float32Array(weightCount(tensors));
  for (const [original, variable] of variablesOf(model)) {
    const ordinal = tensors.findIndex((tensor) => tensor.name === rename(original));
    if (ordinal < 0) throw new Error(`the layer of its weight ${original} was renamed after it was built`);
    const spec = tensors[ordinal];
    const values = seed === undefined ? currentValues(variable) : seededValues(variable, spec, seed, ordinal);
    if (!values.every(Number.isFinite)) throw new Error(`its weight ${spec.name} holds values that are not finite`);
    weights.set(values, spec.offset);
  }
  if ('unsupported' in graph) await checkRuns(tf, topology, namedTensors(tensors, weights), input);
  const wasGivenWeights = seed === undefined || [...variablesOf(model).values()].some(wasSet);
  const expects = { notes: [], ...origin.saved, scaling, isTrained: wasGivenWeights && !seemsFresh(tensors, weights) };
  return { name, topology, input, tensors, weights, graph, layerModule: custom && module, expects };
}

/** tfjs does not save that a nested model or a single weight is frozen, so that is added. */
function withFrozenLayers(model: tfjs.LayersModel): Topology {
  const topology = topologyOf(model);
  const layers = [...frozenLayers(model)];
  const frozen = new Set(layers.map((layer) => layer.name));
  for (const layer of everyLayer(topology)) {
    if (!isContainer(layer) && frozen.has(String(layer.config.name))) layer.config.trainable = false;
  }
  const implied = new Set(layers.flatMap((layer) => layer.weights.map((weight) => weight.originalName)));
  const apart = tensorSpecs(model).filter(({ name, role }) => role === 'frozen' && !implied.has(name));
  return apart.length === 0 ? topology : { ...topology, frozen_weights: apart.map(({ name }) => name) };
}

/** Runs `work` with tfjs, and reports any error from it as `INVALID_MODEL`. */
async function refusing<Result>(subject: string, work: (tf: Tfjs) => Promise<Result>): Promise<Result> {
  const tf = findTfjs();
  // On its first use, tfjs's plain backend prints advice to install another.
  if ('firstUse' in tf.backend()) Reflect.set(tf.backend(), 'firstUse', false);
  observeInitializers(tf);
  observeFailures(tf);
  try {
    return await unlessStalled(work(tf));
  } catch (cause) {
    const reason = messageOf(cause)
      .replace(/\. This may be due to.*/s, `. ${UNKNOWN_CLASS_REMEDY}`)
      .replace(/^Softmax along a non-last dimension.*/s, '$&. The default axis is 1, so write softmax({ axis: -1 })');
    const layer = layerThatThrew(cause);
    const where = layer && !reason.includes(layer) ? `layer ${layer} does not fit its inputs. ` : '';
    invalid(`${subject} cannot be used: ${where}${reason.trim().replace(/\.$/, '')}.`, cause);
  }
}

function invalid(message: string, cause?: unknown): never {
  throw new MnistTrainError('INVALID_MODEL', message, { cause });
}
