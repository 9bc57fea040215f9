// The model that a run starts from, and the dataset in the form that this model takes.

import { join } from 'node:path';
import { MnistTrainError } from '../core/errors.js';
import { imageShape, sidesText } from '../core/shape.js';
import type { Dataset } from '../data/dataset.js';
import { intensityMismatch } from '../images/intensity.js';
import { adapted } from '../model/adapt.js';
import { isBuiltIn } from '../model/built-in.js';
import { withLayersFrozen, withLayersUnfrozen, withNewHead } from '../model/fine-tune.js';
import { loadModel, restoreModel, USER_LEARNING_RATE } from '../model/load-model.js';
import type { Model, ModelSource, TrainedModel } from '../model/model.js';
import type { SavedModel } from '../model/trained-model.js';
import { namedTensors } from '../model/trained-model.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { RUN_FILES } from '../runs/run-files.js';

export async function startingModel(
  options: ResolvedOptions,
  datasetIn: (channels?: number) => Promise<Dataset>,
  adapts: boolean,
): Promise<{ model: Model; dataset: Dataset }> {
  const { seed, newHead } = options;
  const [given, trained] = await Promise.all([datasetIn(), trainedEarlier(options.model)]);
  const loaded = await (trained
    ? modelToFineTune(trained, given, newHead)
    : loadModel(options.model, { ...given, newHead }, seed));
  const { channels } = loaded.input;
  const dataset = channels === given.channels ? given : await datasetIn(channels);
  const model = await readyToTrain(loaded, dataset, options, adapts);
  if (!model.expects) return { model, dataset };
  return { model, dataset: await (await import('../inference/input-scale.js')).fittedTo(model, dataset, options) };
}

async function modelToFineTune(trained: TrainedModel, dataset: Dataset, newHead?: boolean): Promise<Model> {
  checkFits(trained, dataset, newHead);
  const isRenamed =
    !newHead && JSON.stringify(trained.classes.toSorted()) !== JSON.stringify(dataset.classes.toSorted());
  const notes = isRenamed ? ["The model's classes had different names; `newHead` reinitializes its last layer"] : [];
  const { intensity } = trained as SavedModel;
  const mismatch = intensity && intensityMismatch({ ...dataset, pixels: dataset.splits.train.pixels }, intensity);
  if (mismatch)
    notes.push(
      `Pixel intensities differ from the model's training data: these ${mismatch}. Convert the images to keep what the model has learnt`,
    );
  return {
    ...(await restoreModel({ ...trained, topology: withLayersUnfrozen(trained.topology) })),
    learningRate: USER_LEARNING_RATE,
    expects: { normalization: trained.normalization, classes: trained.classes, isTrained: true, notes },
  };
}

async function readyToTrain(
  model: Model,
  dataset: Dataset,
  { seed, freeze, newHead }: ResolvedOptions,
  adapts: boolean,
): Promise<Model> {
  const { name, layerModule, learningRate } = model;
  const { topology: own, notes } = adapts && model.expects ? adapted(model.topology) : { ...model, notes: [] };
  if (!newHead && !freeze && notes.length === 0) return model;
  const expects = model.expects && { ...model.expects, notes: [...model.expects.notes, ...notes] };
  const whole = { topology: own, tensors: namedTensors(model.tensors, model.weights) };
  const parts = newHead ? withNewHead(whole, dataset.classes.length, seed) : whole;
  const names = [freeze ?? []].flat().flatMap((list) => list.split(',').map((name) => name.trim()));
  const topology = freeze ? withLayersFrozen(parts, names) : parts.topology;
  return { ...(await restoreModel({ ...dataset, ...parts, name, layerModule, topology })), learningRate, expects };
}

/** Reads a model that mnist-train saved. One that was edited since is left to the general tfjs reader. */
async function trainedEarlier(source: ModelSource): Promise<TrainedModel | undefined> {
  if (typeof source === 'object' && 'tensors' in source) {
    const { modelDescription } = await import('../runs/schemas.js');
    return modelDescription.safeParse(source).success ? source : undefined;
  }
  if (typeof source !== 'string' || isBuiltIn(source)) return undefined;
  const { modelFolder, readModelOrExport } = await import('../runs/model-files.js');
  const dir = modelFolder(source) ?? modelFolder(join(source, RUN_FILES.model));
  return dir === undefined ? undefined : readModelOrExport(dir).catch(() => undefined);
}

function checkFits(trained: TrainedModel, { height, width, classes }: Dataset, newHead?: boolean): void {
  const refuse = (problem: string): never => {
    throw new MnistTrainError('INVALID_MODEL', `The model ${trained.name} cannot be used: ${problem}.`);
  };
  if (trained.height !== height || trained.width !== width) {
    refuse(
      `it takes images of ${sidesText(imageShape(trained))}, but the data's are ${height} x ${width}. Resize image files with \`imageSize\`, or train a new model`,
    );
  }
  if (trained.classes.length !== classes.length && !newHead) {
    refuse(
      `it has ${trained.classes.length} classes, but the data has ${classes.length}. Give \`newHead\` to replace its last layer`,
    );
  }
}
