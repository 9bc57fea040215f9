// Gradient clipping, as PyTorch's clip_grad_norm_. The kernels repeat it.

export const CLIP_EPSILON = 1e-6;

/** What a gradient with this sum of squares is multiplied by. */
export function clipGain(squares: number, clipNorm: number): number {
  return Math.min(1, clipNorm / (Math.sqrt(squares) + CLIP_EPSILON));
}

/** The first `trained` values, which it leaves as they are. */
export function clipped(gradient: Float32Array, trained: number, clipNorm: number | undefined): Float32Array {
  if (clipNorm === undefined) return gradient;
  const values = gradient.subarray(0, trained);
  const gain = clipGain(
    values.reduce((sum, value) => sum + value * value, 0),
    clipNorm,
  );
  return values.map((value) => value * gain);
}
