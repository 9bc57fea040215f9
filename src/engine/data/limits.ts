export const MAX_SIDE = 64;
/** A label is one byte. */
export const MAX_CLASSES = 256;
/** Per split. */
export const MAX_SAMPLES = 10_000_000;
export const GIB = 2 ** 30;
/** Per split, at one byte per pixel. */
export const MAX_PIXEL_BYTES = GIB;
/** Per compressed file. */
export const MAX_UNPACKED_BYTES = 2 * GIB;
