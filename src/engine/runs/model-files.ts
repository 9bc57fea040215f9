// A trained model on disk, in the tfjs layers format.
import { join } from 'node:path';
import type { TrainedModel } from '../model/trained-model.js';
import { packageVersion } from '../version.js';
import { writeAtomically } from './write-atomically.js';

const WEIGHTS_FILE = 'weights.bin';

export function writeModel(dir: string, { topology, tensors, ...metadata }: TrainedModel): void {
  const entries = Object.entries(tensors);
  const bytes = entries.map(([, { values }]) => new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
  const weights = entries.map(([name, { shape }]) => ({ name, shape, dtype: 'float32' }));
  const manifest = {
    format: 'layers-model',
    generatedBy: `mnist-train ${packageVersion()}`,
    convertedBy: null,
    modelTopology: topology,
    weightsManifest: [{ paths: [WEIGHTS_FILE], weights }],
    userDefinedMetadata: { mnistTrain: metadata },
  };
  writeAtomically(join(dir, WEIGHTS_FILE), Buffer.concat(bytes));
  writeAtomically(join(dir, 'model.json'), JSON.stringify(manifest));
}
