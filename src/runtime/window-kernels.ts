// Convolutions and pools.

import type { Shape } from '../engine/core/shape.js';
import { imageOf } from '../engine/graph/op.js';
import type { SlidingWindow } from '../engine/graph/window.js';
import { type Kernel, weightsOr } from './kernel.js';

/** [window positions, taps]: the offset in `image` of the pixel under each tap, or -1 in the padding. */
function tapOffsets(image: Shape, positions: Shape, window: SlidingWindow): Int32Array {
  const taps = window.height * window.width;
  return new Int32Array(positions.height * positions.width * taps).map((_, index) => {
    const [position, tap] = [Math.floor(index / taps), index % taps];
    const y =
      Math.floor(position / positions.width) * window.strideY +
      Math.floor(tap / window.width) * window.dilationY -
      window.padTop;
    const x = (position % positions.width) * window.strideX + (tap % window.width) * window.dilationX - window.padLeft;
    return y < 0 || x < 0 || y >= image.height || x >= image.width ? -1 : (y * image.width + x) * image.channels;
  });
}

export const conv: Kernel<'conv'> = (node, operands) => {
  const [from, to] = [node.inputs[0], node.outputs[0]].map(imageOf);
  const {
    inputs: [input],
    output,
  } = operands;
  const offsets = tapOffsets(from, to, node.window);
  const [taps, depth, filters] = [node.window.height * node.window.width, from.channels, to.channels];
  const kernel = operands.weightsOf(node.kernel);
  const bias = weightsOr(0, filters, node.bias, operands);
  // One window's nonzero inputs, and the start of each one's row in the kernel. After a ReLU, most inputs are zero.
  const patch = { values: new Float32Array(taps * depth), rows: new Int32Array(taps * depth) };
  return () => {
    const { values, rows } = patch;
    for (let position = 0; position * filters < output.length; position++) {
      let count = 0;
      for (let tap = 0; tap < taps; tap++) {
        const offset = offsets[position * taps + tap];
        for (let channel = 0; offset >= 0 && channel < depth; channel++) {
          if (input[offset + channel] === 0) continue;
          values[count] = input[offset + channel];
          rows[count++] = (tap * depth + channel) * filters;
        }
      }
      weightedSums(values, rows, count, kernel, bias, output, position * filters);
    }
  };
};

/** Writes `bias + sum(values[i] * the kernel's row at rows[i])` from `output[at]` on. Four sums share each pass. */
function weightedSums(
  values: Float32Array,
  rows: Int32Array,
  count: number,
  kernel: Float32Array,
  bias: Float32Array,
  output: Float32Array,
  at: number,
): void {
  let filter = 0;
  for (; filter + 4 <= bias.length; filter += 4) {
    let a = bias[filter];
    let b = bias[filter + 1];
    let c = bias[filter + 2];
    let d = bias[filter + 3];
    for (let i = 0; i < count; i++) {
      const value = values[i];
      const row = rows[i] + filter;
      a += value * kernel[row];
      b += value * kernel[row + 1];
      c += value * kernel[row + 2];
      d += value * kernel[row + 3];
    }
    output[at + filter] = a;
    output[at + filter + 1] = b;
    output[at + filter + 2] = c;
    output[at + filter + 3] = d;
  }
  for (; filter < bias.length; filter++) {
    let sum = bias[filter];
    for (let i = 0; i < count; i++) sum += values[i] * kernel[rows[i] + filter];
    output[at + filter] = sum;
  }
}

/** The window slides over the output, with one position for each input pixel. */
export const convTranspose: Kernel<'convTranspose'> = (node, { inputs: [input], output, weightsOf }) => {
  const [from, to] = [node.inputs[0], node.outputs[0]].map(imageOf);
  const offsets = tapOffsets(to, from, node.window);
  const taps = node.window.height * node.window.width;
  const kernel = weightsOf(node.kernel);
  return () => {
    output.fill(0);
    for (let index = 0; index < offsets.length; index++) {
      const pixel = Math.floor(index / taps) * from.channels;
      for (let filter = 0; filter < to.channels; filter++) {
        const row = ((index % taps) * to.channels + filter) * from.channels;
        let sum = 0;
        for (let channel = 0; channel < from.channels; channel++) sum += input[pixel + channel] * kernel[row + channel];
        output[offsets[index] + filter] += sum;
      }
    }
  };
};

export const depthwiseConv: Kernel<'depthwiseConv'> = (node, operands) => {
  const {
    inputs: [input],
    output,
  } = operands;
  const { channels } = imageOf(node.inputs[0]);
  const offsets = tapOffsets(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  const taps = node.window.height * node.window.width;
  const kernel = operands.weightsOf(node.kernel);
  const bias = weightsOr(0, channels, node.bias, operands);
  return () => {
    for (let at = 0, index = 0; at < output.length; at += channels) {
      output.set(bias, at);
      for (let tap = 0; tap < taps; tap++) {
        const offset = offsets[index++];
        for (let c = 0; offset >= 0 && c < channels; c++)
          output[at + c] += input[offset + c] * kernel[tap * channels + c];
      }
    }
  };
};

export const pool: Kernel<'maxPool' | 'averagePool'> = (node, { inputs: [input], output }) => {
  const { channels } = imageOf(node.inputs[0]);
  const offsets = tapOffsets(imageOf(node.inputs[0]), imageOf(node.outputs[0]), node.window);
  const taps = node.window.height * node.window.width;
  const isMax = node.op === 'maxPool';
  return () => {
    for (let at = 0, first = 0; at < output.length; at += channels, first += taps) {
      for (let c = 0; c < channels; c++) {
        let result = isMax ? -Infinity : 0;
        let count = 0;
        for (let index = first; index < first + taps; index++) {
          if (offsets[index] < 0) continue;
          const value = input[offsets[index] + c];
          result = isMax ? Math.max(result, value) : result + value;
          count++;
        }
        output[at + c] = isMax ? result : result / count;
      }
    }
  };
};
