import { imageShape, sizeOf } from '../core/shape.js';
import { restoreModel } from '../model/load-model.js';
import type { TrainedModel } from '../model/model.js';
import { startWorkers } from '../parallel/start-workers.js';
import type { ThreadGroup } from '../parallel/thread-group.js';
import type { ResolvedOptions } from '../recipe/options.js';

/** One CPU worker classifies this many images in less time than a GPU or more workers take to start. */
const FEW_IMAGES = 500;
const FULL_BATCH = 128;

/** Logits [images, classes] for `pixels` [images, height, width, channels]. The model's normalization is applied. */
export async function logitsOf(
  trained: TrainedModel,
  pixels: Uint8Array,
  wanted?: ResolvedOptions['backend'],
): Promise<Float32Array> {
  if (pixels.length === 0) return new Float32Array();
  const workers = await startPredicting(trained, pixels.length <= FEW_IMAGES * sizeOf(imageShape(trained)), wanted);
  try {
    return await workers.logits(pixels);
  } finally {
    await workers.close();
  }
}

/** Set `few` if each call will have only a few images. */
export async function startPredicting(
  trained: TrainedModel,
  few: boolean,
  wanted?: ResolvedOptions['backend'],
): Promise<ThreadGroup> {
  const model = await restoreModel(trained);
  const backend = wanted ?? (few && 'nodes' in model.graph ? 'wasm' : 'auto');
  const { classes, normalization } = trained;
  const job = { model, dataset: { ...model.input, classes, normalization } };
  return (await startWorkers(job, backend, { precision: 'float32', batchSize: few ? 1 : FULL_BATCH })).started;
}
