import { planRun } from '../api/prepare-run.js';
import { type Dataset, NO_SAMPLES } from '../data/dataset.js';
import { restoreModel } from '../model/load-model.js';
import type { TrainedModel } from '../model/trained-model.js';
import { WorkerGroup } from '../parallel/worker-group.js';
import { type ResolvedOptions, resolveOptions } from '../recipe/options.js';

/** One CPU worker answers this many images sooner than a GPU or more workers start. */
const FEW_IMAGES = 500;
const FULL_BATCH = 128;

/** [images, classes], for `pixels` [images, height, width], which the model's own normalization is applied to. */
export async function logitsOf(
  trained: TrainedModel,
  pixels: Uint8Array,
  wanted?: ResolvedOptions['backend'],
): Promise<Float32Array> {
  if (pixels.length === 0) return new Float32Array();
  const model = await restoreModel(trained);
  const few = pixels.length <= FEW_IMAGES * trained.height * trained.width;
  const backend = wanted ?? (few && 'layers' in model.plan ? 'wasm' : 'auto');
  const options = resolveOptions({ backend, batchSize: few ? 1 : FULL_BATCH });
  const { job, placement } = await planRun(options, blankBatch(trained, options.batchSize), model);
  const workers = await WorkerGroup.start(job, placement);
  try {
    return await workers.logits(pixels);
  } finally {
    await workers.close();
  }
}

/** A backend is set up for a training job, and takes its measure from the batch. */
function blankBatch({ name, height, width, classes, normalization }: TrainedModel, size: number): Dataset {
  const shared = (length: number) => new Uint8Array(new SharedArrayBuffer(length));
  const train = { pixels: shared(size * height * width), labels: shared(size) };
  const splits = { train, valid: NO_SAMPLES, test: NO_SAMPLES };
  return { name, hash: '', height, width, classes, normalization, splits, notes: [] };
}
