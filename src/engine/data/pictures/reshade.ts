// Brings images to the shades that a model learnt from.
import { sizeOf } from '../../core/shape.js';
import type { Shades } from '../dataset.js';
import type { Images } from '../pixel-collector.js';
import { BLACK } from './measures.js';
import { groundOf, imageAt, isBlank, LIGHT_ON_BLACK, shadesOf, spreadSample } from './shades.js';

/** A range that is this many times wider or narrower is another scale, and no mere change of contrast. */
const OTHER_SCALE = 2;
/** Of the training images' range: a background that is this far from theirs is another. */
const OTHER_BACKGROUND = 1 / 4;
/** Up to this share of a set may seem reversed because a subject fills the image. */
const STRAY_SHARE = 0.1;

const GROUNDS = { dark: 'light on dark', light: 'dark on light' };

export interface Reshaded {
  /** The given ones themselves, if they needed no change. */
  pixels: Uint8Array;
  note?: string;
}

/** How the images' shades differ from the `target`'s, in words. */
export function shadeMismatch(images: Images, target: Shades): string | undefined {
  if (images.pixels.length === 0) return undefined;
  const own = shadesOf(images);
  if (target.ground && reversedShare(images, own, target) > STRAY_SHARE) {
    const opposite = GROUNDS[target.ground === 'dark' ? 'light' : 'dark'];
    return `images are ${opposite}, and the training images ${GROUNDS[target.ground]}`;
  }
  if (!differsInRange(own, target)) return undefined;
  const [from, to] = endsOf(own, target).map((ends) => ends.join(' to '));
  return `shades run from ${from}, and those of the training images from ${to}`;
}

/** Unless `mayChange`, a mismatch is only pointed out. */
export function reshade(images: Images, target: Shades | undefined, mayChange = true): Reshaded {
  const mismatch = target && shadeMismatch(images, target);
  if (!mismatch) return { pixels: images.pixels };
  if (!mayChange) return { pixels: images.pixels, note: `The ${mismatch}. Leave out \`crop\` to match them` };
  const pixels = inRange({ ...images, pixels: onGround(images, target) }, target);
  return { pixels, note: `The ${mismatch}, so they are changed to match` };
}

export function isReversed(image: Uint8Array, images: Images, { ground }: Shades): boolean {
  return ground !== undefined && ![ground, undefined].includes(groundOf(image, images));
}

export function inRange(images: Images, target: Shades): Uint8Array {
  const own = shadesOf(images);
  return differsInRange(own, target) ? stretched(images.pixels, own, target) : images.pixels;
}

/** Swaps light and dark, and keeps each pixel's hue: red on white becomes red on black. */
export function inverted({ pixels, channels }: Images): Uint8Array {
  if (channels === 1) return pixels.map((value) => 255 - value);
  return pixels.map((value, i) => {
    const at = i - (i % channels);
    const brightest = Math.max(pixels[at], pixels[at + 1], pixels[at + 2]);
    return value + 255 - brightest - Math.min(pixels[at], pixels[at + 1], pixels[at + 2]);
  });
}

/** Framing is measured and made in light on black. */
export function toLightOnBlack(images: Images, shades: Shades): Uint8Array {
  if (isLightOnBlack(shades)) return images.pixels;
  if (shades.ground === 'dark') return stretched(images.pixels, shades, LIGHT_ON_BLACK);
  return stretched(inverted(images), opposite(shades), LIGHT_ON_BLACK);
}

export function fromLightOnBlack(images: Images, shades: Shades): Uint8Array {
  if (isLightOnBlack(shades)) return images.pixels;
  if (shades.ground === 'dark') return stretched(images.pixels, LIGHT_ON_BLACK, shades);
  return stretched(inverted(images), opposite(LIGHT_ON_BLACK), shades);
}

/** Shades without a ground cannot be made so, and are taken as they are. */
function isLightOnBlack(shades: Shades): boolean {
  return !shades.ground || (shades.ground === 'dark' && backgroundLevel(shades) <= BLACK / 3 && shades.lightest >= 192);
}

/** A set that is reversed as a whole is inverted as a whole, with its blank images and those that show no ground. */
function onGround(images: Images, target: Shades): Uint8Array {
  const own = shadesOf(images);
  if (reversedShare(images, own, target) <= STRAY_SHARE) return images.pixels;
  if (own.ground) return inverted(images);
  const pixels = images.pixels.slice();
  for (let row = 0; row < pixels.length / sizeOf(images); row++) {
    const image = imageAt({ ...images, pixels }, row);
    if (isReversed(image, images, target)) image.set(inverted({ ...images, pixels: image }));
  }
  return pixels;
}

function reversedShare(images: Images, own: Shades, target: Shades): number {
  const drawn = spreadSample(images).filter((image) => !isBlank(image, own) && !isGrain(image, target));
  return drawn.filter((image) => isReversed(image, images, target)).length / (drawn.length || 1);
}

/** Where a class is blank, what is as faint as that class is no dim drawing. */
function isGrain(image: Uint8Array, target: Shades): boolean {
  return target.hasBlankClass === true && isBlank(image, target);
}

function differsInRange(own: Shades, target: Shades): boolean {
  const [range, wanted] = [own, target].map(({ darkest, lightest }) => lightest - darkest);
  if (range === 0 || wanted === 0 || isGrain(Uint8Array.of(own.darkest, own.lightest), target)) return false;
  if (range > OTHER_SCALE * wanted || range < target.faintest / OTHER_SCALE) return true;
  const apart = Math.abs(backgroundLevel(own) - backgroundLevel(target));
  return own.ground !== undefined && own.ground === target.ground && apart > OTHER_BACKGROUND * wanted;
}

function stretched(pixels: Uint8Array, from: Shades, to: Shades): Uint8Array {
  const [[low, high], [newLow, newHigh]] = endsOf(from, to);
  const levels = Uint8Array.from({ length: 256 }, (_, value) => {
    const level = Math.round(newLow + ((value - low) * (newHigh - newLow)) / (high - low));
    return Math.max(to.darkest, Math.min(to.lightest, level));
  });
  return pixels.map((value) => levels[value]);
}

/** The levels that correspond: background to background if both have the same ground, and else extreme to extreme. */
function endsOf(a: Shades, b: Shades): number[][] {
  const ground = a.ground === b.ground ? a.ground : undefined;
  return [a, b].map((shades) => [
    ground === 'dark' ? backgroundLevel(shades) : shades.darkest,
    ground === 'light' ? backgroundLevel(shades) : shades.lightest,
  ]);
}

/** Of the channel that lies nearest the ink, so that all of a tinted background counts as background. */
function backgroundLevel({ background = [0], ground }: Shades): number {
  return ground === 'light' ? Math.min(...background) : Math.max(...background);
}

function opposite(shades: Shades): Shades {
  return {
    ...shades,
    darkest: 255 - shades.lightest,
    lightest: 255 - shades.darkest,
    background: [255 - backgroundLevel(shades)],
    ground: shades.ground === 'dark' ? 'light' : 'dark',
  };
}
