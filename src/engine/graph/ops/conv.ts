// Convolutions. A dense layer is the same operation on a vector, with a window of one pixel.

import type { Shape } from '../../core/shape.js';
import type { Dims, OnnxBuilder, OpNode } from '../op.js';
import { defineOp, imageOf } from '../op.js';
import type { TensorSpec } from '../weights.js';
import { isTrained } from '../weights.js';
import type { SlidingWindow } from '../window.js';
import { extentOf, onnxWindow, windowPositions } from '../window.js';
import { type BatchNormAttributes, normalizationGradient } from './batch-norm.js';
import { biasGradient } from './parameter.js';
import { maxPool } from './pool.js';

export interface ConvAttributes {
  window: SlidingWindow;
  /** [window height, window width, input channels, output channels]. A dense layer's has only the last two axes. */
  kernel: TensorSpec;
  bias?: TensorSpec;
  /** A max-pool that fusion has merged in. The outputs are then those of the pool. */
  pool?: SlidingWindow;
  /** A batch normalization that fusion has merged in. It is applied to the input as that is read. */
  normalization?: BatchNormAttributes;
  /** Whether the node is part of a transposed convolution. */
  isTransposed?: boolean;
}

export function isDense({ inputs }: OpNode): boolean {
  return inputs[0].dims.length === 1;
}

/** The dims of the convolution's own result, before any pool. */
function convolvedDims(input: Dims, { window, kernel }: ConvAttributes): Dims {
  return [...(input.length === 1 ? [] : windowPositions(input, window)), kernel.shape[kernel.shape.length - 1]];
}

export const conv = defineOp<ConvAttributes>()({
  name: 'conv',
  inferShape([input], attributes) {
    const convolved = convolvedDims(input, attributes);
    return attributes.pool ? maxPool.inferShape([convolved], { window: attributes.pool }) : [convolved];
  },
  weights: ({ kernel, bias, normalization }) => [kernel, bias, normalization?.gamma, normalization?.beta],
  gradient(
    { inputs: [input], outputs: [, ...indices], window, kernel, bias, pool, normalization },
    outputGradient,
    graph,
  ) {
    if (isTrained(bias)) graph.add(biasGradient, [outputGradient], { bias });
    const needsInputGradient =
      graph.needsGradient(input) || [normalization?.gamma, normalization?.beta].some(isTrained);
    const attributes = { window, kernel, pool, normalization, needsInputGradient };
    const gradient = graph.add(convGradient, [input, outputGradient, ...indices], attributes);
    return [normalization && gradient ? normalizationGradient(normalization, [input, gradient], graph) : gradient];
  },
  toOnnx(node, onnx) {
    const {
      inputs: [input],
      outputs: [output],
      window,
      kernel,
      bias,
    } = node;
    const biases = bias ? [onnx.constant(onnx.valuesOf(bias))] : [];
    if (isDense(node)) {
      const matrix = onnx.weights(kernel, kernel.shape);
      return onnx.write(output, onnx.node('Gemm', [onnx.read(input, 'plain'), matrix, ...biases]), 'plain');
    }
    const filters = onnxKernel(node, kernel.shape[kernel.shape.length - 1], onnx);
    const result = onnx.node('Conv', [onnx.read(input, 'channelsFirst'), filters, ...biases], onnxWindow(window));
    onnx.write(output, result, 'channelsFirst');
  },
});

/**
 * Inputs: the convolution's input, its output's gradient, and a fused pool's indices. It adds to the kernel's gradient if
 * the kernel trains. The two gradients are one operation because the fast kernels share work between them.
 */
export const convGradient = defineOp<Omit<ConvAttributes, 'bias'> & { needsInputGradient: boolean }>()({
  name: 'convGradient',
  inferShape: ([input], { needsInputGradient }) => (needsInputGradient ? [input] : []),
  weights: ({ kernel }) => [kernel],
});

/**
 * The input's gradient of an unpadded convolution, as a layer. The kernel is that convolution's: [window height, window
 * width, output channels, input channels].
 */
export const convTranspose = defineOp<Pick<ConvAttributes, 'window' | 'kernel'>>()({
  name: 'convTranspose',
  inferShape([[height, width]], { window, kernel }) {
    const [down, across] = extentOf(window);
    return [[(height - 1) * window.strideY + down, (width - 1) * window.strideX + across, kernel.shape[2]]];
  },
  weights: ({ kernel }) => [kernel],
  gradient({ inputs: [input], window, kernel }, outputGradient, graph) {
    const attributes = { window, kernel, isTransposed: true };
    if (isTrained(kernel))
      graph.add(convGradient, [outputGradient, input], { ...attributes, needsInputGradient: false });
    return [graph.needsGradient(input) ? graph.add(conv, [outputGradient], attributes) : undefined];
  },
  toOnnx(node, onnx) {
    const operands = [onnx.read(node.inputs[0], 'channelsFirst'), onnxKernel(node, node.kernel.shape[3], onnx)];
    onnx.write(node.outputs[0], onnx.node('ConvTranspose', operands, onnxWindow(node.window)), 'channelsFirst');
  },
});

/**
 * The node and buffers with which a backend's `convGradient` computes a `convTranspose`. The kernel counts as frozen, so
 * the convolution's input is never read, and the output can stand in for it.
 */
export function asConvGradient<Address>(
  node: OpNode<ConvAttributes>,
  buffers: Record<'inputs' | 'outputs', Address[]>,
) {
  const kernel: TensorSpec = { ...node.kernel, role: 'frozen' };
  const inputs = [...node.outputs, ...node.inputs];
  const standIns = { ...buffers, inputs: [...buffers.outputs, ...buffers.inputs] };
  return [
    { ...node, op: 'convGradient' as const, inputs, kernel, isTransposed: true, needsInputGradient: true },
    standIns,
  ] as const;
}

/** Convolves each channel with its own window. The kernel is [window height, window width, channels]. */
export const depthwiseConv = defineOp<Pick<ConvAttributes, 'window' | 'kernel' | 'bias'>>()({
  name: 'depthwiseConv',
  inferShape: ([input], { window }) => [[...windowPositions(input, window), input[2]]],
  weights: ({ kernel, bias }) => [kernel, bias],
  gradient({ inputs: [input], window, kernel, bias }, outputGradient, graph) {
    if (isTrained(bias)) graph.add(biasGradient, [outputGradient], { bias });
    const attributes = { window, kernel, needsInputGradient: graph.needsGradient(input) };
    return [graph.add(depthwiseGradient, [input, outputGradient], attributes)];
  },
  toOnnx(node, onnx) {
    const [group, bias] = [node.inputs[0].dims[2], node.bias ? [onnx.constant(onnx.valuesOf(node.bias))] : []];
    const operands = [onnx.read(node.inputs[0], 'channelsFirst'), onnxKernel(node, group, onnx), ...bias];
    onnx.write(node.outputs[0], onnx.node('Conv', operands, { ...onnxWindow(node.window), group }), 'channelsFirst');
  },
});

/** As `convGradient`, for a depthwise convolution. */
export const depthwiseGradient = defineOp<
  Pick<ConvAttributes, 'window' | 'kernel'> & { needsInputGradient: boolean }
>()({
  name: 'depthwiseGradient',
  inferShape: ([input], { needsInputGradient }) => (needsInputGradient ? [input] : []),
  weights: ({ kernel }) => [kernel],
});

/** From [height, width, inputs, outputs] to ONNX's [outputs, inputs, height, width]. */
function onnxKernel({ kernel, window }: ConvAttributes, outputs: number, onnx: OnnxBuilder): string {
  const values = onnx.valuesOf(kernel);
  const taps = window.height * window.width;
  const inputs = kernel.size / (taps * outputs);
  const reordered = values.map((_, index) => {
    const tap = index % taps;
    const input = Math.floor(index / taps) % inputs;
    const output = Math.floor(index / (taps * inputs));
    return values[(tap * inputs + input) * outputs + output];
  });
  return onnx.weights(kernel, [outputs, inputs, window.height, window.width], reordered);
}

/** The input shape of a `conv` or `convGradient` node's convolution, and its output shape before any fused pool. */
export function convShapes(node: OpNode<ConvAttributes>): Record<'input' | 'output', Shape> {
  return { input: imageOf(node.inputs[0]), output: imageOf({ dims: convolvedDims(node.inputs[0].dims, node) }) };
}
