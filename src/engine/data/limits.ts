export const MAX_SIDE = 64;
/** A label is one byte. */
export const MAX_CLASSES = 256;
/** In one split. */
export const MAX_SAMPLES = 10_000_000;
export const GIB = 2 ** 30;
/** Of one split, at a byte a pixel. */
export const MAX_PIXEL_BYTES = GIB;
/** Of one compressed file. */
export const MAX_UNPACKED_BYTES = 2 * GIB;
