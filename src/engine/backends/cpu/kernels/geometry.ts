export const FLOAT: usize = 4;
export const VECTOR: usize = 16;

/** A sliding window. */
@unmanaged
export class Geometry {
  inHeight: i32;
  inWidth: i32;
  inChannels: i32;
  outHeight: i32;
  outWidth: i32;
  outChannels: i32;
  windowHeight: i32;
  windowWidth: i32;
  strideY: i32;
  strideX: i32;
  padTop: i32;
  padLeft: i32;
}

export function wholeVectors(floats: i32): i32 {
  return (floats + 3) & ~3;
}
