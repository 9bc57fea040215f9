import { describe, expect, test } from 'vitest';
import { batchNormWithActivation, convWithMaxPool, explicitPadding, poolBeforeRelu } from '#src/engine/graph/fusion.js';
import { GraphBuilder } from '#src/engine/graph/op.js';
import { activation } from '#src/engine/graph/ops/activation.js';
import { batchNorm } from '#src/engine/graph/ops/batch-norm.js';
import { add } from '#src/engine/graph/ops/elementwise.js';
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
  const output = builder.add(add, [normalized, builder.add(activation, [normalized], { activation: 'relu' })], {});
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
    expect(opsOf(unmoved.forward).slice(0, 3)).toEqual(['conv', 'activation', 'maxPool']);
  });

  test("respects the backend's condition", () => {
    const { forward } = programOf(graphOf('lenet'), [poolBeforeRelu, convWithMaxPool(() => false)], true);
    expect(opsOf(forward).slice(0, 3)).toEqual(['conv', 'maxPool', 'activation']);
  });

  test('merges nothing across a value with two readers', () => {
    const { forward } = programOf(withSkipConnection(), [batchNormWithActivation(always)], true);
    expect(opsOf(forward)).toEqual(['batchNorm', 'activation', 'add']);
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
    expect(opsOf(backward)).toEqual([
      'biasGradient',
      'convGradient',
      'activationGradient',
      'biasGradient',
      'convGradient',
    ]);
    expect(backward.at(-1).outputs).toEqual([]);
  });

  test("adds the gradients from a value's readers", () => {
    const { backward, outputGradient } = programOf(withSkipConnection(), [], true);
    expect(opsOf(backward)).toEqual(['activationGradient', 'add', 'batchNormGradient']);
    const [branch, sum, norm] = backward;
    expect(sum.inputs).toEqual([outputGradient, branch.outputs[0]]);
    expect(norm.inputs[1]).toEqual(sum.outputs[0]);
  });
});

describe('memory planning', () => {
  test('runs inference in two large buffers and one for the indices of pools, without dropout or gradients', () => {
    const program = programOf(graphOf('deep'), [], false);
    expect(opsOf(program.forward)).not.toContain('dropout');
    expect([program.backward, compiled(program).sizes]).toEqual([[], [28 * 28 * 32, 28 * 28 * 32, 14 * 14 * 32]]);
  });

  test.each(['lenet', 'deep', 'resnet'])('never overwrites a value of %s that is still to be read', (name) => {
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
  });
});
