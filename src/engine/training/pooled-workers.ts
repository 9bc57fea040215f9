import type { Job } from '../backends/backend.js';
import type { MemoryUse } from '../core/values.js';
import { sliceSamples } from '../data/dataset.js';
import { flatWeights, namedTensors } from '../model/trained-model.js';
import type { Group } from '../parallel/group.js';
import type { ReplicaState } from '../parallel/rank.js';
import { unpackReport } from '../parallel/step.js';
import { scoreLogits } from '../recipe/loss.js';
import { stateVectors } from '../recipe/optimizers.js';
import { Calibrator } from './calibrator.js';
import type { Workers } from './workers.js';

export function pooledWorkers(group: Group, { model, dataset, recipe }: Job, validBatchSize: number): Workers {
  const { devices, stepSeconds } = group.placement;
  const { height, width, channels, splits } = dataset;
  const classes = dataset.classes.length;
  const calibrator = new Calibrator(splits.valid, classes, (pixels) => group.logits(pixels));
  const write = async (state: ReplicaState): Promise<void> => {
    calibrator.weightsChanged();
    await group.all('write', state);
  };
  return {
    pace: devices[0].kind,
    stepSeconds,
    get sound() {
      return group.sound;
    },
    now: () => performance.now() / 1000,
    sizeOf: (split) => splits[split].labels.length,
    samples: (split) => ({ ...splits[split], height, width, channels }),
    async train(span) {
      calibrator.weightsChanged();
      return (await group.all('trainSpan', span)).map(unpackReport);
    },
    // A failure here also fails the next task, which is awaited.
    prepare: (span) => void group.all('prepareSpan', span).catch(() => undefined),

    async score(split, { first, end }) {
      const { pixels, labels } = sliceSamples(splits[split], first, end - first);
      const started = performance.now();
      const logits = await group.logits(pixels);
      const secondsEach = (performance.now() - started) / 1000 / labels.length;
      if (split === 'valid') calibrator.add(first, logits);
      return Array.from({ length: Math.ceil(labels.length / validBatchSize) }, (_, index) => {
        const [from, to] = [index * validBatchSize, (index + 1) * validBatchSize];
        const batch = scoreLogits(logits.subarray(from * classes, to * classes), classes, labels.subarray(from, to));
        return { ...batch, seconds: secondsEach * batch.samples };
      });
    },

    temperature: () => calibrator.temperature(),
    predict: async (pixels) => scoreLogits(await group.logits(pixels), classes).predictions,
    async tensors(vector) {
      const specs = model.tensors.filter(({ role }) => vector === 'weights' || role === 'trained');
      return namedTensors(specs, (await group.first('read', [vector]))[vector]);
    },
    readState: (withGradient) =>
      group.first('read', [...stateVectors(recipe.optimizer), ...(withGradient ? ['gradient'] : [])]),
    writeState: write,
    restoreWeights: async ({ tensors }) => write({ weights: flatWeights(model.tensors, tensors) }),
    releaseMemory: async () => void (await group.all('releaseMemory')),

    async memory() {
      const uses = await group.all('memory');
      return uses.every((use) => use !== undefined) ? fullestDevice(uses, group) : undefined;
    },
  };
}

function fullestDevice(byRank: MemoryUse[], group: Group): MemoryUse {
  const byDevice = group.placement.devices.map(() => ({ reservedBytes: 0, inUseBytes: 0 }));
  byRank.forEach(({ reservedBytes, inUseBytes }, rank) => {
    byDevice[group.deviceOf(rank)].reservedBytes += reservedBytes;
    byDevice[group.deviceOf(rank)].inUseBytes += inUseBytes;
  });
  return byDevice.reduce((fullest, use) => (use.reservedBytes > fullest.reservedBytes ? use : fullest));
}
