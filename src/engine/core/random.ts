// A counter-based generator: each value is a pure function of seed, purpose, epoch, sample and index,
// so no result depends on which worker or backend draws it, or in what order. The kernels use the same formulas.

/** A dropout layer's purpose is `dropout` plus its ordinal among the model's dropout layers. */
export const Purpose = {
  weights: 1,
  order: 2,
  augment: 3,
  holdOut: 4,
  trials: 5,
  limit: 6,
  hooks: 7,
  plugins: 8,
  dropout: 16,
} as const;

const GOLDEN_RATIO = 0x9e3779b9;

/** MurmurHash3's finalizer, a bijection on 32 bits. */
function mix(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** The 32 bits at `index` of the stream `key`, as a signed integer. The result can be the key of another stream. */
export function draw(key: number, index: number): number {
  return mix((key + Math.imul(index + 1, GOLDEN_RATIO)) | 0);
}

/** The key for one purpose in one epoch. `draw(key, sample)` then gives the key of that sample's stream. */
export function streamKey(seed: number, purpose: number, epoch: number): number {
  return draw(draw(draw(0, seed), purpose), epoch);
}

/** In [0, 1), with 24 bits, so that float32 holds it exactly. */
export function uniform(key: number, index: number): number {
  return (draw(key, index) >>> 8) / 2 ** 24;
}

/** A Fisher-Yates shuffle of 0..count-1. */
export function permutation(key: number, count: number): Int32Array {
  const order = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    const j = Math.floor(((draw(key, i) >>> 0) / 2 ** 32) * (i + 1));
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}

/** A generator of numbers in [0, 1) that gives the same sequence, on every machine, for the same whole numbers. */
export function seededRandom(...seeds: number[]): () => number {
  const key = seeds.reduce(draw, draw(0, Purpose.plugins));
  let index = 0;
  return () => (draw(key, index++) >>> 0) / 2 ** 32;
}
