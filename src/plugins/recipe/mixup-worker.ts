import type { WorkerHooks } from '../../index.js';

/** Shares are rounded to multiples of 1 / GRID, so that the last bits of Math.log and Math.exp do not reach the weights. */
const GRID = 2 ** 12;

/** Blends the first sample of a chunk with the last, the second with the last but one, and so on. */
export default ({ alpha }: { alpha: number }): WorkerHooks => ({
  transformBatch({ pixels, targets, rows, random }) {
    for (let first = 0, last = rows.length - 1; first < last; first++, last--) {
      const drawn = symmetricBeta(alpha, random);
      // Each sample keeps the larger share, so its label, its weight and its loss still describe it.
      const other = Math.round(GRID * Math.min(drawn, 1 - drawn)) / GRID;
      if (other === 0) continue;
      blend(pixels, pixels.length / rows.length, first, last, other);
      blend(targets, targets.length / rows.length, first, last, other);
    }
  },
});

function blend(values: Float32Array, size: number, one: number, another: number, share: number): void {
  for (let i = one * size, j = another * size, end = i + size; i < end; i++, j++) {
    const moved = share * (values[j] - values[i]);
    values[i] += moved;
    values[j] -= moved;
  }
}

/** Cheng's rejection algorithm BA (1978), for equal parameters. It proposes the logit of the result. */
function symmetricBeta(alpha: number, random: () => number): number {
  const spread = alpha <= 1 ? 1 / alpha : 1 / Math.sqrt(alpha);
  for (;;) {
    const [u, v] = [random(), random()];
    if (u === 0) continue;
    const logit = spread * Math.log(u / (1 - u));
    const softplus = Math.max(logit, 0) + Math.log1p(Math.exp(-Math.abs(logit)));
    const bound = 2 * alpha * (Math.LN2 - softplus) + (alpha + 1 / spread) * logit - 2 * Math.LN2;
    if (bound >= Math.log(u * u * v)) return Math.exp(logit - softplus);
  }
}
