// A trained model on disk, in the tfjs layers format.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { packageVersion } from '../core/package.js';
import { bytesOf } from '../files/safetensors.js';
import { writeAtomically } from '../files/write-atomically.js';
import type { SavedModel } from '../model/saved-model.js';

export const MANIFEST_FILE = 'model.json';
export const WEIGHTS_FILE = 'weights.bin';

/** `extras` join the manifest's `userDefinedMetadata`. */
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
