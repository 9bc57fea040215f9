import { FLOAT, VECTOR } from './geometry';

/** Exactly `count` values. */
export function add(sums: usize, addend: usize, count: i32): void {
  const bytes: usize = count * FLOAT;
  let at: usize = 0;
  for (; at + VECTOR <= bytes; at += VECTOR)
    v128.store(sums + at, f32x4.add(v128.load(sums + at), v128.load(addend + at)));
  for (; at < bytes; at += FLOAT) store<f32>(sums + at, load<f32>(sums + at) + load<f32>(addend + at));
}

export function addRows(sums: usize, matrix: usize, rows: i32, width: i32): void {
  for (let row = 0; row < rows; row++) add(sums, matrix + row * width * FLOAT, width);
}

/** Strides are in floats. */
export function copyRows(from: usize, fromStride: i32, to: usize, toStride: i32, rows: i32, width: i32): void {
  for (let row = 0; row < rows; row++) {
    memory.copy(to + row * toStride * FLOAT, from + row * fromStride * FLOAT, width * FLOAT);
  }
}

/** `from` is [rows, columns]. Strides are in floats. */
export function transpose(from: usize, fromStride: i32, to: usize, toStride: i32, rows: i32, columns: i32): void {
  const fromBytes: usize = fromStride * FLOAT;
  const toBytes: usize = toStride * FLOAT;
  const blockRows = rows & ~3;
  const blockColumns = columns & ~3;
  // Bands of 16 rows fill whole cache lines of the result.
  for (let band = 0; band < blockRows; band += 16) {
    for (let column = 0; column < blockColumns; column += 4) {
      for (let row = band; row < min(band + 16, blockRows); row += 4) {
        transposeBlock(
          from + row * fromBytes + column * FLOAT,
          fromBytes,
          to + column * toBytes + row * FLOAT,
          toBytes,
        );
      }
    }
  }
  for (let row = 0; row < rows; row++) {
    for (let column = row < blockRows ? blockColumns : 0; column < columns; column++) {
      store<f32>(to + column * toBytes + row * FLOAT, load<f32>(from + row * fromBytes + column * FLOAT));
    }
  }
}

function transposeBlock(from: usize, fromBytes: usize, to: usize, toBytes: usize): void {
  const a = v128.load(from);
  const b = v128.load(from + fromBytes);
  const c = v128.load(from + 2 * fromBytes);
  const d = v128.load(from + 3 * fromBytes);
  const abLow = f32x4.shuffle(a, b, 0, 4, 1, 5);
  const cdLow = f32x4.shuffle(c, d, 0, 4, 1, 5);
  const abHigh = f32x4.shuffle(a, b, 2, 6, 3, 7);
  const cdHigh = f32x4.shuffle(c, d, 2, 6, 3, 7);
  v128.store(to, f64x2.shuffle(abLow, cdLow, 0, 2));
  v128.store(to + toBytes, f64x2.shuffle(abLow, cdLow, 1, 3));
  v128.store(to + 2 * toBytes, f64x2.shuffle(abHigh, cdHigh, 0, 2));
  v128.store(to + 3 * toBytes, f64x2.shuffle(abHigh, cdHigh, 1, 3));
}
