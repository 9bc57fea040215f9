// The ONNX export of every layer gives our logits in onnxruntime, and so does its safetensors export in the runtime.
import { readFileSync } from 'node:fs';
import { exportModel } from 'mnist-train';
import { expect, test } from 'vitest';
import { logitsOf } from '#src/engine/inference/logits.js';
import { buildGraph } from '#src/engine/model/build-graph.js';
import { Session } from '#src/engine/training/session.js';
import { networkOf } from '#src/runtime/network.js';
import { readExport } from '#src/runtime/read-export.js';
import { temporaryFolder } from '../../support/files.js';
import { expectClose } from '../../support/training.js';
import { LAYER_CASES, layerJob } from '../backends/layer-oracle.js';
import { mixedArchitecture } from '../backends/mixed-architecture.js';
import { randomJob } from '../backends/random-models.js';
import { onnxLogits } from './export-checks.js';

async function expectOurLogits({ options, job }) {
  const { model } = await (await Session.forJob({ ...options, backend: 'native' }, job, {})).train();
  const { pixels } = job.dataset.splits.train;
  const path = await exportModel(model, { format: 'onnx', output: temporaryFolder() });
  const ours = await logitsOf(model, pixels);
  expect(ours.every(Number.isFinite)).toBe(true);
  expectClose(await onnxLogits(path, pixels, model), ours, 1e-4);
  const read = readExport(readFileSync(await exportModel(model, { format: 'safetensors', output: temporaryFolder() })));
  expectClose(networkOf(buildGraph(read.topology, read), read)(pixels), ours, 1e-4);
}

test.each(LAYER_CASES)('%s', async (_, layer) => expectOurLogits(await layerJob(layer, { learningRate: 1e-3 })));

test.each(Array.from({ length: 30 }, (_, i) => i + 1))('random model %i', async (seed) => {
  const { model, ...drawn } = await randomJob(seed, mixedArchitecture, { learningRate: 1e-3 });
  model.dispose();
  await expectOurLogits(drawn);
});
