// Convolution. A dense layer is the same operation on a vector, with a window of one pixel.

import type { Shape } from '../../core/shape.js';
import type { Dims, OpNode } from '../op.js';
import { defineOp, imageOf } from '../op.js';
import type { TensorSpec } from '../weights.js';
import { isTrained } from '../weights.js';
import type { SlidingWindow } from '../window.js';
import { onnxWindow, windowPositions } from '../window.js';
import { maxPool } from './pool.js';

export interface ConvAttributes {
  window: SlidingWindow;
  /** [window height, window width, input channels, output channels]. A dense layer's has only the last two axes. */
  kernel: TensorSpec;
  bias?: TensorSpec;
  /** A max-pool that fusion has merged in. The outputs are then those of the pool. */
  pool?: SlidingWindow;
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
  weights: ({ kernel, bias }) => [kernel, bias],
  gradient({ inputs: [input], outputs: [, ...indices], window, kernel, bias, pool }, outputGradient, graph) {
    if (isTrained(bias)) graph.add(biasGradient, [outputGradient], { bias });
    const attributes = { window, kernel, pool, needsInputGradient: graph.needsGradient(input) };
    return [graph.add(convGradient, [input, outputGradient, ...indices], attributes)];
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
      const matrix = onnx.constant(onnx.valuesOf(kernel), kernel.shape);
      return onnx.write(output, onnx.node('Gemm', [onnx.read(input, 'plain'), matrix, ...biases]), 'plain');
    }
    const [inputs, outputs] = kernel.shape.slice(-2);
    const filters = onnx.constant(outputsFirst(onnx.valuesOf(kernel), inputs, outputs), [
      outputs,
      inputs,
      window.height,
      window.width,
    ]);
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

/** Adds each channel's sum over all pixels and samples to the bias's gradient. */
export const biasGradient = defineOp<{ bias: TensorSpec }>()({
  name: 'biasGradient',
  inferShape: () => [],
  weights: ({ bias }) => [bias],
});

/** From [taps, inputs, outputs] to [outputs, inputs, taps]. */
function outputsFirst(values: Float32Array, inputs: number, outputs: number): Float32Array {
  const taps = values.length / (inputs * outputs);
  return values.map((_, index) => {
    const tap = index % taps;
    const input = Math.floor(index / taps) % inputs;
    const output = Math.floor(index / (taps * inputs));
    return values[(tap * inputs + input) * outputs + output];
  });
}

/** The input shape of a `conv` or `convGradient` node's convolution, and its output shape before any fused pool. */
export function convShapes(node: OpNode<ConvAttributes>): Record<'input' | 'output', Shape> {
  return { input: imageOf(node.inputs[0]), output: imageOf({ dims: convolvedDims(node.inputs[0].dims, node) }) };
}
