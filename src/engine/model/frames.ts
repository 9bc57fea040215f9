// Padding and concatenating both copy each input into its place in a larger output, and its gradient back out.
import { sizeOf } from '../core/shape.js';
import type { ConcatenateLayer, PadLayer } from './plan.js';

/** A sample of the input is `lines` runs of `line` floats. In the output's, they start at `corner`, `outerLine` apart. */
export interface Frame {
  lines: number;
  line: number;
  corner: number;
  outerLine: number;
  outerSize: number;
}

export function paddedFrame({ input, output, top, left }: Pick<PadLayer, 'input' | 'output' | 'top' | 'left'>): Frame {
  const outerLine = output.width * output.channels;
  const corner = top * outerLine + left * output.channels;
  return { lines: input.height, line: input.width * input.channels, corner, outerLine, outerSize: sizeOf(output) };
}

/** One for each of the layer's inputs. */
export function framesOf(layer: PadLayer | ConcatenateLayer): Frame[] {
  if (layer.type === 'pad') return [paddedFrame(layer)];
  const { output, channels } = layer;
  return channels.map((line, index) => ({
    lines: output.height * output.width,
    line,
    corner: channels.slice(0, index).reduce((sum, before) => sum + before, 0),
    outerLine: output.channels,
    outerSize: sizeOf(output),
  }));
}
