// One step of each layer against float64 PyTorch, element by element. scripts/make-layer-oracle.py describes the cases.
import { expect, onTestFinished, test } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { NO_SAMPLES } from '#src/engine/data/dataset.js';
import { ROOT, readJson } from '../../support/files.js';
import { expectClose } from '../../support/training.js';
import { tf } from '../model/tfjs.js';
import { jobFor, stepOf } from './random-models.js';

const { seed, samples, cases } = readJson(ROOT, 'test/fixtures/oracle/layers.json');

export const LAYER_CASES = cases.map((it) => [`${it.layer} ${JSON.stringify(it.settings)}`, it]);

export async function layerJob({ layer: factory, settings, inputs, scales, logits }, place = {}) {
  const { layers } = tf;
  const image = tf.input({ shape: [2, 2, 1] });
  const flat = layers.flatten().apply(image);
  const stems = inputs.map((shape) => layers.dense({ units: tf.util.sizeFromShape(shape) }));
  const values = stems.map((stem, i) => layers.reshape({ targetShape: inputs[i] }).apply(stem.apply(flat)));
  const layer = layers[factory](structuredClone(settings));
  const output = layers
    .reshape({ targetShape: [logits.length] })
    .apply(layer.apply(values.length > 1 ? values : values[0]));
  const model = tf.model({ inputs: image, outputs: layers.rescaling({ scale: 2, offset: 0 }).apply(output) });
  onTestFinished(() => void model.dispose());
  const weights = [...stems, layer].flatMap((owner) => owner.weights);
  for (const [n, weight] of weights.entries()) {
    const start = new Float32Array(weight.read().size).map((_, i) => scales[n] * (uniform(n, i) - 0.5));
    // `write` would apply the constraint.
    weight.read().assign(tf.tensor(start, weight.shape));
  }
  const pixels = new Uint8Array(samples * 4).map((_, i) => uniform(seed, i) * 256);
  const dataset = {
    ...{ name: 'noise', hash: '', height: 2, width: 2, channels: 1, notes: [], normalization: { mean: 0, std: 1 } },
    classes: logits.map((_, index) => String(index)),
    splits: {
      train: { pixels, labels: new Uint8Array(samples).map((_, i) => i) },
      valid: NO_SAMPLES,
      test: NO_SAMPLES,
    },
  };
  return { weights, ...(await jobFor(model, dataset, { seed, ...place })) };
}

export function layerOracleSuite(place: object) {
  test.each(LAYER_CASES)("%s has PyTorch's output and gradients", async (_, expected) => {
    const { weights, options, job } = await layerJob(expected, place);
    expect(job.model.graph).not.toHaveProperty('unsupported');
    const { probabilities, loss, tensors } = await stepOf(options, job);

    // Probabilities fix the logits up to a constant. Float32 holds those within 60 of the largest.
    const top = expected.logits.indexOf(Math.max(...expected.logits));
    const floored = (difference: number) => Math.max(difference, -60);
    const differences = expected.logits.map((_, i) => floored(Math.log(probabilities[i] / probabilities[top])));
    expectClose(
      differences,
      expected.logits.map((logit) => floored(logit - expected.logits[top])),
      2e-4,
    );
    expectClose([loss], [expected.loss], 1e-5 * Math.max(1, expected.loss));
    expect(expected.changes).toHaveLength(weights.length);
    for (const [n, changes] of expected.changes.entries()) {
      if (!changes) continue;
      const after = tensors[weights[n].originalName].values;
      const largest = Math.max(...changes.map(Math.abs));
      expectClose(
        weights[n]
          .read()
          .dataSync()
          .map((value, i) => value - after[i]),
        changes,
        1e-6 + 2e-5 * largest,
      );
    }
  });
}
