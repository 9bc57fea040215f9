import { describe, expect, test } from 'vitest';
import { builtInTopology } from '#src/engine/model/built-in.js';
import { lower } from '#src/engine/model/program.js';
import { readPlan } from '#src/engine/model/read-plan.js';

const MNIST = { height: 28, width: 28, channels: 1 };
const planOf = (name: string) => readPlan(builtInTopology(name, MNIST, 10), MNIST);

/** A backend whose code is a description, and whose addresses count its buffers. */
function lowered(plan, training: boolean, fusions = {}) {
  const sizes = [];
  const build = (operation) => {
    const name = operation.layers.map(({ type }) => type).join('+');
    return { forward: { name, ...operation }, backward: { name: `${name} backward`, ...operation } };
  };
  const target = { fuses: () => false, ...fusions, allocate: (floats) => sizes.push(floats), build };
  return { ...lower(plan, target, training), sizes };
}

/** lenet's plan, in which the last layer reads x + relu(x) in place of relu(x). */
function withSkipConnection(plan) {
  const [relu, last] = plan.layers.slice(-2);
  const { input, output } = relu;
  const add = { type: 'add', name: 'skip', id: last.id + 1, inputs: [relu.inputs[0], relu.id], input, output };
  return { ...plan, layers: [...plan.layers.slice(0, -1), add, { ...last, inputs: [add.id] }] };
}

const names = (code) => code.map(({ name }) => name);

describe('lowering', () => {
  test('fuses what the backend says that it can, after moving pools before ReLU', () => {
    const fuses = (group, next) => group.length === 1 && group[0].type === 'conv' && next.type === 'maxPool';
    expect(names(lowered(planOf('lenet'), true, { fuses, poolsFirst: true }).forward).slice(0, 4)).toEqual([
      'conv+maxPool',
      'activation',
      'conv+maxPool',
      'activation',
    ]);
    expect(names(lowered(planOf('lenet'), true, { fuses }).forward).slice(0, 2)).toEqual(['conv', 'activation']);
  });

  test('runs inference in two buffers, without dropout or gradients', () => {
    const { forward, backward, sizes } = lowered(planOf('deep'), false);
    expect(names(forward)).not.toContain('dropout');
    expect([backward, sizes]).toEqual([[], [28 * 28 * 32, 28 * 28 * 32]]);
  });

  test('goes backward only as far as the first trained weight', () => {
    const plan = planOf('lenet');
    for (const tensor of plan.tensors) if (tensor.name.startsWith('conv')) tensor.role = 'frozen';
    const { backward } = lowered(plan, true);
    expect(names(backward)).toEqual(['dense backward', 'activation backward', 'dense backward']);
    expect(backward.at(-1).inputs[0].gradient).toBeUndefined();
  });

  test('fuses nothing across a tensor with two readers, and adds their gradients', () => {
    const { forward, backward } = lowered(withSkipConnection(planOf('lenet')), true, { fuses: () => true });
    expect(names(forward).slice(1)).toEqual(['activation', 'add+dense']);
    expect(names(backward).slice(0, 3)).toEqual(['add+dense backward', 'activation backward', 'add']);
    const [join, branch, sum] = backward;
    expect(sum.inputs.map(({ values }) => values)).toEqual([join.inputs[0].gradient, branch.inputs[0].gradient]);
    expect(sum.output.values).toBe(join.inputs[0].gradient);
  });
});
