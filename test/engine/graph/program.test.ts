import { describe, expect, test } from 'vitest';
import { batchNormWithActivation, convWithMaxPool, explicitPadding, poolBeforeRelu } from '#src/engine/graph/fusion.js';
import { GraphBuilder } from '#src/engine/graph/op.js';
import { ACTIVATIONS, activation } from '#src/engine/graph/ops/activation.js';
import { batchNorm } from '#src/engine/graph/ops/batch-norm.js';
import { CHAIN, FORMULAS } from '#src/engine/graph/ops/chain.js';
import { binary } from '#src/engine/graph/ops/elementwise.js';
import { compile, programOf } from '#src/engine/graph/program.js';
import { buildGraph } from '#src/engine/model/build-graph.js';
import { builtInTopology } from '#src/engine/model/built-in.js';

const MNIST = { height: 28, width: 28, channels: 1 };
const graphOf = (name: string) => buildGraph(builtInTopology(name, MNIST, 10), MNIST);
const opsOf = (nodes) => nodes.map(({ op }) => op);
const always = () => true;

/** Compiles for a backend whose addresses count its buffers, and whose code is a node's addresses. */
function compiled(program) {
  const sizes = [];
  const kernels = new Proxy({}, { get: () => (_, buffers) => buffers });
  return { ...compile(program, kernels, undefined, (floats) => sizes.push(floats)), sizes };
}

/** y = n + relu(n), where n is the normalized input. */
function withSkipConnection() {
  const builder = new GraphBuilder();
  const [gamma, mean] = ['trained', 'statistic'].map((role) => ({ name: role, shape: [4], offset: 0, size: 4, role }));
  const input = builder.value([4]);
  const normalized = builder.add(batchNorm, [input], { epsilon: 1, gamma, mean, variance: mean });
  const output = builder.add(binary, [normalized, builder.add(activation, [normalized], { activation: 'relu' })], {
    operator: 'add',
  });
  return { input, output, nodes: builder.nodes, tensors: [gamma, mean] };
}

describe('fusion', () => {
  test('merges a pool into a convolution only once the ReLU between them has moved', () => {
    const { forward } = programOf(graphOf('lenet'), [poolBeforeRelu, convWithMaxPool(always)], true);
    expect(forward.slice(0, 2).map(({ label, outputs }) => [label, outputs[0].dims])).toEqual([
      ['conv2d_1 + max_pooling2d_1', [12, 12, 16]],
      ['conv2d_1 (relu)', [12, 12, 16]],
    ]);
    const unmoved = programOf(graphOf('lenet'), [convWithMaxPool(always)], true);
    expect(opsOf(unmoved.forward).slice(0, 3)).toEqual(['conv', 'chain', 'maxPool']);
  });

  test("respects the backend's condition", () => {
    const { forward } = programOf(graphOf('lenet'), [poolBeforeRelu, convWithMaxPool(() => false)], true);
    expect(opsOf(forward).slice(0, 3)).toEqual(['conv', 'maxPool', 'chain']);
  });

  test('merges nothing across a value with two readers', () => {
    const { forward } = programOf(withSkipConnection(), [batchNormWithActivation(always)], true);
    expect(opsOf(forward)).toEqual(['batchNorm', 'chain']);
    expect(forward[0].activation).toBeUndefined();
  });

  test('explicit padding keeps the shape of the result', () => {
    const [pad, conv] = programOf(graphOf('deep'), [explicitPadding(always)], true).forward;
    expect([pad.outputs[0].dims, conv.window.padTop, conv.outputs[0].dims]).toEqual([[30, 30, 1], 0, [28, 28, 32]]);
  });
});

describe('the backward graph', () => {
  test('goes only as far as the first trained weight', () => {
    const graph = graphOf('lenet');
    for (const tensor of graph.tensors) if (tensor.name.startsWith('conv')) tensor.role = 'frozen';
    const { backward } = programOf(graph, [], true);
    expect(opsOf(backward)).toEqual(['biasGradient', 'convGradient', 'chain', 'biasGradient', 'convGradient']);
    expect(backward.at(-1).outputs).toEqual([]);
  });

  test("adds the gradients from a value's readers", () => {
    const { backward, outputGradient } = programOf(withSkipConnection(), [], true);
    expect(opsOf(backward)).toEqual(['chain', 'batchNormGradient']);
    const [chain, norm] = backward;
    expect(chain.steps.map(({ formula }) => FORMULAS[formula])).toEqual([ACTIVATIONS.relu.gradient, 'x + y']);
    expect([chain.inputs[chain.steps[1].x], chain.steps[1].y]).toEqual([outputGradient, CHAIN.inputs]);
    expect([norm.inputs[1]]).toEqual(chain.outputs);
  });
});

describe('chains', () => {
  /** A trained normalization, and then `count` activations. */
  function activated(count: number, name: string) {
    const { nodes, input, tensors } = withSkipConnection();
    const builder = new GraphBuilder(10);
    let [output] = nodes[0].outputs;
    for (let left = count; left > 0; left--)
      output = builder.add(activation, [output], { activation: name, parameter: 2 });
    return { input, output, tensors, nodes: [nodes[0], ...builder.nodes] };
  }
  const sizesOf = (nodes) =>
    nodes.filter(({ op }) => op === 'chain').map(({ steps, outputs }) => [steps.length, outputs.length]);

  test('store only the values that something later reads', () => {
    expect(sizesOf(programOf(activated(3, 'tanh'), [], false).forward)).toEqual([[3, 1]]);
    expect(sizesOf(programOf(activated(3, 'tanh'), [], true).forward)).toEqual([[3, 3]]);
    expect(sizesOf(programOf(activated(3, 'times'), [], true).forward)).toEqual([[3, 1]]);
    expect(sizesOf(programOf(activated(3, 'tanh'), [], true).backward)).toEqual([[3, 1]]);
  });

  test("end at the kernels' limits", () => {
    expect(sizesOf(programOf(activated(9, 'tanh'), [], false).forward)).toEqual([
      [8, 1],
      [1, 1],
    ]);
    expect(sizesOf(programOf(activated(5, 'tanh'), [], true).forward)).toEqual([
      [4, 4],
      [1, 1],
    ]);
  });
});

describe('memory planning', () => {
  test('runs inference in two large buffers and one for the indices of pools, without dropout or gradients', () => {
    const program = programOf(graphOf('deep'), [], false);
    expect(opsOf(program.forward)).not.toContain('dropout');
    expect([program.backward, compiled(program).sizes]).toEqual([[], [28 * 28 * 32, 28 * 28 * 32, 14 * 14 * 32]]);
  });

  test.each(['lenet', 'deep', 'resnet', 'mobile', 'mixer'])(
    'never overwrites a value of %s that is still to be read',
    (name) => {
      const { input, logitsGradient, forward, backward } = compiled(programOf(graphOf(name), [], true));
      const holder = new Map([[input, 0]]);
      const run = ({ node, code }) => {
        expect(code.inputs.map((address) => holder.get(address))).toEqual(node.inputs.map(({ id }) => id));
        expect(code.outputs.filter((address) => code.inputs.includes(address))).toEqual([]);
        for (const [index, address] of code.outputs.entries()) holder.set(address, node.outputs[index].id);
      };
      forward.forEach(run);
      holder.set(logitsGradient, backward[0].node.inputs[0].id);
      backward.forEach(run);
    },
  );
});
