// Morphological filters with square windows, whose cost does not depend on the window size.
import { blackImage, type Image } from './image.js';

/** Each pixel becomes the brightest within `radius` rows and columns. */
export function dilate(image: Image, radius: number): Image {
  return spreadRowsAndTranspose(spreadRowsAndTranspose(image, radius, 0), radius, 0);
}

/** Each pixel becomes the darkest within `radius` rows and columns. */
export function erode(image: Image, radius: number): Image {
  return spreadRowsAndTranspose(spreadRowsAndTranspose(image, radius, 255), radius, 255);
}

/** Whether some square of this `radius` is entirely brighter than `level`. The square is clamped to the image's size. */
export function holdsSquare({ values, height, width }: Image, radius: number, level: number): boolean {
  const [rows, columns] = [height, width].map((side) => Math.min(side, 2 * radius + 1));
  const brightRows = new Int32Array(width);
  for (let y = 0; y < height; y++) {
    for (let x = 0, tallColumns = 0; x < width; x++) {
      brightRows[x] = values[y * width + x] > level ? brightRows[x] + 1 : 0;
      tallColumns = brightRows[x] >= rows ? tallColumns + 1 : 0;
      if (tallColumns === columns) return true;
    }
  }
  return false;
}

/**
 * The maximum within `radius` along each row, or with a `flip` of 255 the minimum. By van Herk's method: with the row cut
 * into blocks of a window's length, each window is the end of one block and the start of the next.
 */
function spreadRowsAndTranspose({ values, height, width }: Image, radius: number, flip: number): Image {
  const spread = blackImage({ height: width, width: height });
  const into = spread.values;
  const window = 2 * radius + 1;
  const blockEnds = new Uint8Array(window);
  for (let y = 0, row = 0; y < height; y++, row += width) {
    for (let centre = 0; centre < width; centre += window) {
      for (let i = window - 1, x = centre + radius, most = 0; i >= 0; i--, x--) {
        if (x >= 0 && x < width) most = Math.max(most, values[row + x] ^ flip);
        blockEnds[i] = most;
      }
      for (let x = centre, end = Math.min(width, centre + window), most = 0; x < end; x++) {
        if (x + radius < width) most = Math.max(most, values[row + x + radius] ^ flip);
        into[x * height + y] = Math.max(most, blockEnds[x - centre]) ^ flip;
      }
    }
  }
  return spread;
}
