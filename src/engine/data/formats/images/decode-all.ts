// Spreads the decoding of a set's pictures over the cores.
import { setImmediate } from 'node:timers/promises';
import { Piscina } from 'piscina';
import { usableCores } from '../../../core/cores.js';
import { packageFile } from '../../../core/package.js';
import type { Range } from '../../pictures/deep.js';
import type { Images } from '../../pixel-collector.js';
import type { PictureFile } from '../format.js';
import decodeBatch, { type Batch, type Outcome } from './decode-batch.js';

const BATCH_FILES = 64;
/** A thread takes as long to start as about half this many small pictures take to decode. */
const FILES_A_THREAD = 4000;

export interface Decoding {
  file: PictureFile;
  row: number;
  range?: Range;
}

/** Decodes each file into its row of `images`. The main thread takes batches too. */
export async function decodeAll(
  work: Decoding[],
  images: Images,
  helpers = Math.min(usableCores() - 1, Math.floor(work.length / FILES_A_THREAD)),
): Promise<Outcome[]> {
  const filename = packageFile('dist/engine/data/formats/images/decode-batch.js').href;
  const threads = { minThreads: helpers, maxThreads: helpers, execArgv: [], recordTiming: false };
  const pool = helpers > 0 ? new Piscina<Batch, Outcome[]>({ filename, ...threads }) : undefined;
  const outcomes: Outcome[][] = [];
  let taken = 0;
  const takeBatches = async (decode: (batch: Batch) => Promise<Outcome[]>): Promise<void> => {
    while (taken * BATCH_FILES < work.length) {
      const index = taken++;
      const files: Batch['files'] = [];
      for (const { file, ...place } of work.slice(index * BATCH_FILES, (index + 1) * BATCH_FILES)) {
        files.push({ ...place, source: file.path ?? (await file.bytes()) });
      }
      outcomes[index] = await decode({ images, files });
      // Lets the helpers' answers in.
      await setImmediate();
    }
  };
  try {
    // Each helper has two batches under way, so that it never waits for the main thread.
    const helping = pool ? Array.from({ length: 2 * helpers }, () => takeBatches((batch) => pool.run(batch))) : [];
    await Promise.all([...helping, takeBatches(decodeBatch)]);
    return outcomes.flat();
  } finally {
    taken = Infinity;
    await pool?.close({ force: true });
  }
}
