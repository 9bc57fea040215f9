import type { Dims, OnnxAttributes } from './op.js';

/** A window that slides over an image, for a convolution or a pool. */
export interface SlidingWindow {
  height: number;
  width: number;
  strideY: number;
  strideX: number;
  padTop: number;
  padLeft: number;
  padBottom: number;
  padRight: number;
}

export const NO_PADDING = { padTop: 0, padLeft: 0, padBottom: 0, padRight: 0 };

/** The window of a dense layer. */
export const ONE_PIXEL: SlidingWindow = { height: 1, width: 1, strideY: 1, strideX: 1, ...NO_PADDING };

export function isPadded({ padTop, padLeft, padBottom, padRight }: SlidingWindow): boolean {
  return padTop + padLeft + padBottom + padRight > 0;
}

/** The output's height and width. */
export function windowPositions([height, width]: Dims, window: SlidingWindow): [number, number] {
  return [
    Math.floor((height + window.padTop + window.padBottom - window.height) / window.strideY) + 1,
    Math.floor((width + window.padLeft + window.padRight - window.width) / window.strideX) + 1,
  ];
}

export function onnxWindow({
  height,
  width,
  strideY,
  strideX,
  padTop,
  padLeft,
  padBottom,
  padRight,
}: SlidingWindow): OnnxAttributes {
  return { kernel_shape: [height, width], strides: [strideY, strideX], pads: [padTop, padLeft, padBottom, padRight] };
}
