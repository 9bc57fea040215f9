/** The shape of one image, or of one sample's activations. Channels come last, and a vector is 1 x 1 x length. */
export interface Shape {
  height: number;
  width: number;
  channels: number;
}

/** Picks the shape out of a larger object, such as a dataset or a model. */
export function imageShape({ height, width, channels }: Shape): Shape {
  return { height, width, channels };
}

export function sizeOf({ height, width, channels }: Shape): number {
  return height * width * channels;
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.height === b.height && a.width === b.width && a.channels === b.channels;
}

export function vector(length: number): Shape {
  return { height: 1, width: 1, channels: length };
}

/** As in 28 x 28, or 28 x 28 x 3. */
export function sidesText({ height, width, channels }: Shape): string {
  return [height, width, ...(channels > 1 ? [channels] : [])].join(' x ');
}
