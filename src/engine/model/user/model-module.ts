import { inspect } from 'node:util';
import type * as tfjs from '@tensorflow/tfjs';
import type { ClassificationTask, ModelBuilder } from '../model.js';
import type { Tfjs } from './layers-model.js';

/** `tf` has all that these export. */
const TFJS_PACKAGES = ['@tensorflow/tfjs', '@tensorflow/tfjs-core', '@tensorflow/tfjs-layers'];

export async function importBuilder(tf: Tfjs, path: string): Promise<ModelBuilder<Tfjs>> {
  const { createJiti } = await import('jiti');
  // A module that imports tfjs itself gets this copy of tfjs, wherever the module is located.
  const options = { fsCache: false, virtualModules: Object.fromEntries(TFJS_PACKAGES.map((name) => [name, tf])) };
  const builder = await createJiti(import.meta.url, options).import(path, { default: true });
  if (typeof builder === 'function') return builder as ModelBuilder<Tfjs>;
  throw new Error('its default export must be a function that takes { tf, inputShape, classes } and returns a model');
}

export async function runBuilder(
  tf: Tfjs,
  builder: ModelBuilder<Tfjs>,
  task: ClassificationTask,
): Promise<tfjs.LayersModel> {
  const { height, width, channels, classes } = task;
  let model: unknown;
  try {
    model = await builder({ tf, inputShape: [height, width, channels], classes: classes.length });
  } catch (cause) {
    // A builder written as `(tf) =>` instead of `({ tf }) =>` fails on its first use of tfjs.
    if (!(cause instanceof TypeError) || !/^[^(=]*\(?\s*tf\s*[,)=]/.test(String(builder))) throw cause;
    throw new Error(`${cause.message}. Its function gets one object: write ({ tf, inputShape, classes })`, { cause });
  }
  if (isLayersModel(model)) return model;
  const shown = inspect(model, { depth: -1, maxStringLength: 40 });
  throw new Error(`it returned ${shown}, not a LayersModel. Return what tf.sequential() or tf.model() gives`);
}

/** Uses duck typing instead of `instanceof`, since the user may have another copy of tfjs. */
export function isLayersModel(value: unknown): value is tfjs.LayersModel {
  const { layers, toJSON, getClassName } = Object(value);
  return Array.isArray(layers) && typeof toJSON === 'function' && typeof getClassName === 'function';
}

/** A module may define its layers inside its builder, so that has to run for them to be registered. */
export async function registerCustomLayers(tf: Tfjs, path: string, task: ClassificationTask): Promise<void> {
  await runBuilder(tf, await importBuilder(tf, path), task);
}
