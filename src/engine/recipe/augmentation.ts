// The geometry of augmentation. cuda/kernels/samples.cuh repeats it.
import { cos, sin } from '../core/portable-math.js';
import { uniform } from '../core/random.js';
import type { ImageSize } from '../data/dataset.js';

/** The largest change either way: in degrees, as a share of the size, and in pixels. */
export interface Augmentation {
  rotate: number;
  scale: number;
  shift: number;
  flip: boolean;
}

/** One epoch's. A sample's key is drawn from the random `stream` by its row. */
export interface EpochAugmentation extends Augmentation {
  stream: number;
}

export const AUGMENTATION: Augmentation = { rotate: 10, scale: 0.1, shift: 2, flip: false };

/** Where the output's first pixel comes from, and how that moves with each column and each row. */
export const WARP_FIELDS = ['x', 'y', 'xByColumn', 'yByColumn', 'xByRow', 'yByRow'] as const;
export type Warp = Record<(typeof WARP_FIELDS)[number], number>;

/** A rotation, scaling and shift about the centre, and then perhaps a mirror, drawn from a sample's `key`. */
export function warpOf({ height, width }: ImageSize, limits: Augmentation, key: number): Warp {
  const signed = (index: number): number => 2 * uniform(key, index) - 1;
  const angle = ((limits.rotate * Math.PI) / 180) * signed(0);
  const scale = 1 + limits.scale * signed(1);
  const centreX = (width - 1) / 2;
  const centreY = (height - 1) / 2;
  const movedX = centreX + limits.shift * signed(2);
  const movedY = centreY + limits.shift * signed(3);
  const along = cos(angle) / scale;
  const across = sin(angle) / scale;
  const isMirrored = limits.flip && signed(4) < 0;
  const firstColumn = isMirrored ? width - 1 : 0;
  const direction = isMirrored ? -1 : 1;
  return {
    x: centreX - along * (movedX - firstColumn) - across * movedY,
    y: centreY + across * (movedX - firstColumn) - along * movedY,
    xByColumn: direction * along,
    yByColumn: -direction * across,
    xByRow: across,
    yByRow: along,
  };
}
