import { expect } from 'vitest';
import { expectClose, TINY, traceOfAltered } from '../../support/training.js';
import { ONE_PLAIN_STEP } from './oracle.js';

/** lenet's plan, in which the last layer reads x + relu(x) in place of relu(x). */
export function withSkipConnection(plan) {
  const [relu, last] = plan.layers.slice(-2);
  const { input, output } = relu;
  const add = { type: 'add', name: 'skip', id: last.id + 1, inputs: [relu.inputs[0], relu.id], input, output };
  return { ...plan, layers: [...plan.layers.slice(0, -1), add, { ...last, inputs: [add.id] }] };
}

/** Along the gradient of a tensor that lies before the branches, the loss must rise by that gradient's length. */
export async function expectGradientThroughBranches(place: object) {
  const options = { ...TINY, ...ONE_PLAIN_STEP, batchSize: 4, limitTrain: 4, limitValid: 0, ...place };
  const name = 'dense_1/bias';
  const step = (bias?: Float32Array) =>
    traceOfAltered(options, {
      job({ model }) {
        model.plan = withSkipConnection(model.plan);
        if (bias) model.weights.set(bias, model.tensors.find((tensor) => tensor.name === name).offset);
      },
    });
  // The bias starts at 0, so after the step it is the gradient's negative.
  const { values: downhill } = (await step()).model.tensors[name];
  const [length, distance] = [Math.hypot(...downhill), 0.002];
  const lossAt = async (sign: number) =>
    (await step(downhill.map((value) => (sign * distance * value) / length))).losses[0];
  expect(length).toBeGreaterThan(0.1);
  expectClose([((await lossAt(-1)) - (await lossAt(1))) / (2 * distance) / length], [1], 0.01);
}
