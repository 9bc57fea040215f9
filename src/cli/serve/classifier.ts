// The server's work, off the event loop: threads prepare the pictures, and a backend's worker runs the model on batches.

import { Piscina } from 'piscina';
import { hasNativeLibrary } from '../../engine/backends/cpu/native.js';
import { packageFile } from '../../engine/core/environment.js';
import { imageShape } from '../../engine/core/shape.js';
import { smallPngSize } from '../../engine/images/small-png.js';
import { batchOf, type Prediction, predictionsOf, withLinesJoined } from '../../engine/inference/answers.js';
import { startPredicting } from '../../engine/inference/logits.js';
import type { Prepared } from '../../engine/inference/prepare-pixels.js';
import { checkedGraph } from '../../engine/model/load-model.js';
import type { SavedModel } from '../../engine/model/trained-model.js';
import type { ResolvedOptions } from '../../engine/recipe/options.js';
import { BatchQueue } from './batch-queue.js';
import type { PictureTask } from './picture-worker.js';

export interface Classifier {
  /** `cancel` frees the picture if no thread has started on it. */
  classify(task: PictureTask): { result: Promise<Prediction>; cancel(): void };
  /** False once the model's worker has failed. */
  isHealthy(): boolean;
  close(): Promise<void>;
}

export async function startClassifier(
  model: SavedModel,
  { threads, backend }: { threads: number; backend?: ResolvedOptions['backend'] },
): Promise<Classifier> {
  // Batches are small, so a GPU gains nothing, and its driver alone takes more memory than the server.
  const isNative = !backend && 'nodes' in checkedGraph(model) && (await hasNativeLibrary());
  const workers = await startPredicting(model, true, isNative ? 'native' : backend);
  const pool = new Piscina<PictureTask[], Prepared[][]>({
    filename: packageFile('dist/cli/serve/picture-worker.js').href,
    workerData: { ...imageShape(model), framing: model.framing, intensity: model.intensity },
    ...{ minThreads: threads, maxThreads: threads, execArgv: [], recordTiming: false },
    resourceLimits: { maxYoungGenerationSizeMb: 3 },
  });
  // A thread that dies fails its own task, and piscina replaces it.
  pool.on('error', () => undefined);
  await Promise.all(pool.threads.map(() => pool.run([])));

  const pictures = new BatchQueue<PictureTask, Prepared[]>({
    lanes: threads,
    run: (tasks) => pool.run(tasks),
    runsAlone: ({ bytes }) => !smallPngSize(bytes),
  });
  const images = new BatchQueue<Prepared[], Prediction>({
    lanes: 1,
    async run(byPicture) {
      const prepared = byPicture.flat();
      const pixels = batchOf(prepared, model);
      const logits = pixels.length > 0 ? await workers.logits(pixels) : new Float32Array();
      return withLinesJoined(predictionsOf(prepared, logits, model));
    },
  });
  return {
    classify(task) {
      const { result, cancel } = pictures.add(task);
      return { result: result.then((prepared) => images.add(prepared).result), cancel };
    },
    isHealthy: () => workers.isHealthy,
    async close() {
      // Ending a thread while sharp works for it can abort the process.
      await pool.close();
      await workers.close();
    },
  };
}
