import { exportModel, train } from 'mnist-train';
import { test } from 'vitest';
import { logitsOf } from '#src/engine/inference/logits.js';
import { temporaryFolder } from '../../support/files.js';
import { expectClose } from '../../support/training.js';
import { AREA, TEST_SPLIT } from '../inference/support.js';
import { RUNTIMES } from './export-checks.js';

const PIXELS = TEST_SPLIT.pixels.subarray(0, 1000 * AREA);

test.each(['lenet', 'deep'])(
  "stock tfjs and onnxruntime give %s's logits within 1e-4 on 1,000 test images",
  async (name) => {
    const { model } = await train({
      model: name,
      backend: 'wasm',
      epochs: 1,
      batchSize: 32,
      limitTrain: 3200,
      limitValid: 0,
    });
    const ours = await logitsOf(model, PIXELS, 'wasm');
    for (const format of ['tfjs', 'onnx'] as const) {
      const theirs = await RUNTIMES[format](await exportModel(model, { format, output: temporaryFolder() }), PIXELS);
      const farthest = ours.reduce((most, logit, i) => Math.max(most, Math.abs(logit - theirs[i])), 0);
      console.log(`${name} as ${format}: the logits differ by at most ${farthest.toExponential(1)}`);
      expectClose(theirs, ours, 1e-4);
    }
  },
);
