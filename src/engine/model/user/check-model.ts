// Checks a user's model before it trains, and names the layer at fault, which tfjs's own errors do not.

import type * as tfjs from '@tensorflow/tfjs';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/values.js';
import type { ClassificationTask, Topology } from '../model.js';
import { declaredInput, everyLayer, fittingInput, isContainer } from '../topology.js';
import { instantiate, isDilated, type LiveLayer, liveLayers, type Tfjs } from './layers-model.js';

/**
 * Fails unless the model takes one of the task's images, in grey or in colour, and gives one score for each class.
 * Returns the shape of the images that it takes.
 */
export function checkShapes(model: tfjs.LayersModel, topology: Topology, task: ClassificationTask): Shape {
  const { height, width, channels, classes } = task;
  if (model.layers.length === 0) throw new Error('it has no layers');
  for (const [kind, ends] of Object.entries({ input: model.inputs, output: model.outputs })) {
    const names = ends.map(({ sourceLayer }) => sourceLayer.name).join(', ');
    if (ends.length !== 1) throw new Error(`it has ${ends.length} ${kind}s, the layers ${names}. Give it one ${kind}`);
  }
  const image = show([height, width, channels]);
  const input = [channels, 1, 3]
    .map((channels) => ({ height, width, channels }))
    .find((it) => fittingInput(topology, it));
  if (!input) {
    const declared = show(declaredInput(topology) ?? []);
    const remedy =
      declared === show([3, height, width])
        ? `Give it the inputShape ${show([height, width, 3])}, and a permute layer if it needs the channels first`
        : `Give the first layer that inputShape, or ${show([sizeOf(task)])}`;
    throw new Error(`its input shape is ${declared}, but the images have the shape ${image}. ${remedy}`);
  }
  const emptied = liveLayers(model).find((layer) => outputSides(layer).some((side) => side !== null && side < 1));
  if (emptied) throw new Error(`layer ${emptied.name} shrinks images of ${image} to nothing`);
  const output = model.outputs[0].shape.slice(1);
  if (output.length !== 1 || (output[0] !== classes.length && !task.newHead)) {
    throw new Error(
      `its output shape is ${show(output)}, but ${classes.length} classes need the shape ${show([classes.length])}. ` +
        `End it with a dense layer of ${classes.length} units on a flat input, or give \`newHead\``,
    );
  }
  return input;
}

function outputSides(layer: LiveLayer): (number | null)[] {
  return isModel(layer) ? [] : layer.inboundNodes.flatMap((node) => node.outputTensors).flatMap(({ shape }) => shape);
}

/** Does what a worker will do: rebuilds the model from plain data, and runs it. */
export async function checkRuns(
  tf: Tfjs,
  topology: Topology,
  tensors: Record<string, Tensor>,
  input: Shape,
): Promise<void> {
  const copy = await instantiate(tf, topology, tensors);
  try {
    tf.tidy(() => void copy.call(tf.zeros([1, ...(fittingInput(topology, input) ?? [])]), {}));
  } finally {
    copy.dispose();
  }
}

/** tfjs accepts any value for these settings, and a wrong one would show up only as a non-finite loss. */
export function checkNumbers(topology: Topology): void {
  for (const { class_name, config } of everyLayer(topology)) {
    const settings =
      class_name === 'BatchNormalization' ? ['momentum', 'epsilon'] : class_name === 'Dropout' ? ['rate'] : [];
    const wrong = settings.find((setting) => typeof config[setting] !== 'number');
    if (wrong) throw new Error(`the ${wrong} of layer ${config.name} must be a number`);
  }
}

export function checkTrainable(model: tfjs.LayersModel): void {
  if (model.trainableWeights.length === 0) throw new Error('it has no trainable weights. Unfreeze a layer');
  // tfjs accepts this dilation but ignores it, so a model trained with it would predict wrongly in tfjs.
  const dilated = liveLayers(model).find(
    (layer) => /^Depthwise|Transpose$/.test(layer.getClassName()) && isDilated(layer),
  );
  if (dilated)
    throw new Error(`layer ${dilated.name} has a dilation, which tfjs implements only in other convolutions`);
  const stateful = liveLayers(model).findLast((layer) => !isModel(layer) && layer.stateful);
  if (stateful)
    throw new Error(
      `layer ${stateful.name} is stateful, but batches of images are independent of each other. Remove its stateful setting`,
    );
}

/** Finds a layer whose class is not part of tfjs. Each built-in class has a factory of the same name in `tf.layers`. */
export function customLayer(tf: Tfjs, model: tfjs.LayersModel): LiveLayer | undefined {
  const shipped = new Set(Object.keys(tf.layers).map((factory) => factory.toLowerCase()));
  return liveLayers(model).find((layer) => !isModel(layer) && !shipped.has(String(layer.getClassName()).toLowerCase()));
}

function isModel(layer: LiveLayer): boolean {
  return isContainer({ class_name: layer.getClassName(), config: {} });
}

function show(shape: (number | null)[]): string {
  return `[${shape.map(String).join(', ')}]`;
}

const culprits = new WeakMap<object, string>();
const observed = new WeakSet<object>();

/** Patches tfjs to record the innermost layer that each error passes through. tfjs's behaviour does not change. */
export function observeFailures(tf: Tfjs): void {
  const { prototype } = tf.layers.Layer;
  if (observed.has(prototype)) return;
  observed.add(prototype);
  const { apply } = prototype;
  prototype.apply = function (this: LiveLayer, ...args) {
    try {
      return apply.apply(this, args);
    } catch (error) {
      if (error instanceof Error && !culprits.has(error)) culprits.set(error, this.name);
      throw error;
    }
  };
}

/** The name of the layer that threw `error` when it was given its inputs. */
export function layerThatThrew(error: unknown): string | undefined {
  return error instanceof Error ? culprits.get(error) : undefined;
}
