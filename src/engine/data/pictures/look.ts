import type { Shades } from '../dataset.js';
import type { Framing } from './framing.js';
import { LIGHT_ON_BLACK } from './shades.js';

/** What a model's training images looked like, as far as that is known. */
export interface Look {
  framing?: Framing;
  shades?: Shades;
}

/** A model that was saved without its shades has a framing only if they were light on black. */
export function shadesIn({ shades, framing }: Look): Shades | undefined {
  return shades ?? (framing && LIGHT_ON_BLACK);
}
