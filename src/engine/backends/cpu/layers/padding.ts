import { type Shape, sizeOf } from '../../../core/shape.js';
import { paddedFrame } from '../../../model/frames.js';
import type { ConvLayer } from '../../../model/plan.js';
import type { BufferView } from '../buffer-view.js';
import type { BuildContext, Port } from './operation.js';

/** A convolution's input inside a border of zeros, or the input itself where no window leaves it. */
export interface Padded {
  input: Port;
  shape: Shape;
  /** Fills its values from the input's. */
  pad(samples: number): void;
  /** Fills the input's gradient from its own. */
  crop(samples: number): void;
}

export function padding({ input: inner, output, window }: ConvLayer, { heap, capacity, input }: BuildContext): Padded {
  const { height, width, channels } = inner;
  const shape = {
    height: Math.max(window.padTop + height, (output.height - 1) * window.strideY + window.height),
    width: Math.max(window.padLeft + width, (output.width - 1) * window.strideX + window.width),
    channels,
  };
  const outerSize = sizeOf(shape);
  if (outerSize === sizeOf(inner)) return { shape, input, pad() {}, crop() {} };

  const values = heap.allocate(capacity * outerSize);
  const gradient = input.gradient && heap.allocate(capacity * outerSize);
  const frame = paddedFrame({ input: inner, output: shape, top: window.padTop, left: window.padLeft });
  const reframe = (samples: number, crops: number, inner?: BufferView, outer?: BufferView) =>
    inner && outer && heap.kernels.reframe({ ...frame, samples, crops, inner, outer });
  return {
    shape,
    input: { values, gradient },
    pad: (samples) => reframe(samples, 0, input.values, values),
    crop: (samples) => reframe(samples, 1, input.gradient, gradient),
  };
}
