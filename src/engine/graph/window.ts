import type { Dims, OnnxAttributes } from './op.js';

/** A window that slides over an image, for a convolution or a pool. */
export interface SlidingWindow {
  height: number;
  width: number;
  strideY: number;
  strideX: number;
  /** The distance between neighbouring taps. A pool's is 1. */
  dilationY: number;
  dilationX: number;
  padTop: number;
  padLeft: number;
  padBottom: number;
  padRight: number;
}

export const NO_PADDING = { padTop: 0, padLeft: 0, padBottom: 0, padRight: 0 };

/** The window of a dense layer. */
export const ONE_PIXEL: SlidingWindow = {
  height: 1,
  width: 1,
  strideY: 1,
  strideX: 1,
  dilationY: 1,
  dilationX: 1,
  ...NO_PADDING,
};

export function isPadded({ padTop, padLeft, padBottom, padRight }: SlidingWindow): boolean {
  return padTop + padLeft + padBottom + padRight > 0;
}

export function isDilated({ dilationY, dilationX }: SlidingWindow): boolean {
  return dilationY > 1 || dilationX > 1;
}

/** The height and width of the input that one window spans. */
export function extentOf({ height, width, dilationY, dilationX }: SlidingWindow): [number, number] {
  return [(height - 1) * dilationY + 1, (width - 1) * dilationX + 1];
}

/** The output's height and width. */
export function windowPositions([height, width]: Dims, window: SlidingWindow): [number, number] {
  const [down, across] = extentOf(window);
  return [
    Math.floor((height + window.padTop + window.padBottom - down) / window.strideY) + 1,
    Math.floor((width + window.padLeft + window.padRight - across) / window.strideX) + 1,
  ];
}

export function onnxWindow(window: SlidingWindow): OnnxAttributes {
  return {
    kernel_shape: [window.height, window.width],
    strides: [window.strideY, window.strideX],
    pads: [window.padTop, window.padLeft, window.padBottom, window.padRight],
    ...(isDilated(window) && { dilations: [window.dilationY, window.dilationX] }),
  };
}
