// From prepared images and their logits to predictions. The runtime uses it too, so nothing here may need Node.

import { imageShape, type Shape, sizeOf } from '../core/shape.js';
import { hasOtherTexture } from '../images/texture.js';
import type { ModelDescription } from '../model/trained-model.js';
import { calibrated, leadOf } from '../recipe/calibration.js';
import type { Origin, Prepared } from './prepare-pixels.js';

export interface Answer extends Origin {
  /** For a line of characters, their classes joined. */
  class: string;
  /** The probability of `class`. */
  confidence: number;
  /** In the order of the model's classes. Empty for a line, whose `characters` have their own. */
  probabilities: Float32Array;
  /** Whether the image is unlike the training images. Absent if the model was stored without the thresholds for that. */
  unfamiliar?: boolean;
  /** Set if the picture was read as a line: the answer for each character, from left to right. */
  characters?: Answer[];
  /** The prepared input that the model received, row by row. JSON leaves it out. */
  seen: { pixels: Uint8Array; height: number; width: number; channels: number };
  /** Set if the input's channels or intensities were converted, or if its intensities differ from the training images'. */
  note?: string;
  /** Set if a picture may contain several characters, but was read as one. */
  warning?: string;
  error?: undefined;
}

/** A blank or unreadable input gets an `error`, and the other inputs are still classified. */
export type Prediction = Answer | (Origin & { error: string });

/** The images among `prepared`, as [images, height, width, channels]. */
export function batchOf(prepared: Prepared[], shape: Shape): Uint8Array {
  const images = prepared.filter((item) => item.error === undefined);
  const batch = new Uint8Array(images.length * sizeOf(shape));
  for (const [index, { pixels }] of images.entries()) batch.set(pixels, index * sizeOf(shape));
  return batch;
}

/** One for each item. `logits` are those of `batchOf(prepared)`. */
export function predictionsOf(prepared: Prepared[], logits: Float32Array, model: ModelDescription): Prediction[] {
  const { classes, texture, leastLead = -Infinity } = model;
  const shape = imageShape(model);
  const scores = calibrated(logits, classes.length, model.temperature);
  let answered = 0;
  return prepared.map((item) => {
    if (item.error !== undefined) return item;
    const { pixels, isOtherKind = false, ...origin } = item;
    const row = answered * classes.length;
    const best = scores.classes[answered++];
    const probabilities = scores.probabilities.slice(row, row + classes.length);
    const answer = Object.assign(origin, {
      class: classes[best],
      confidence: probabilities[best],
      probabilities,
    }) as Answer;
    if (texture) {
      answer.unfamiliar =
        isOtherKind || leadOf(logits, row, classes.length) < leastLead || hasOtherTexture(pixels, shape, texture);
    }
    answer.seen = { pixels, ...shape };
    return serializable(answer);
  });
}

/** Joins the characters of each line into one answer, whose confidence is the product of theirs. */
export function withLinesJoined(predictions: Prediction[]): Prediction[] {
  const groups: Prediction[][] = [];
  for (const item of predictions) {
    if ((item.position ?? 1) > 1) groups[groups.length - 1].push(item);
    else groups.push([item]);
  }
  return groups.map((group) => (group.length === 1 ? group[0] : lineOf(group as Answer[])));
}

function lineOf(characters: Answer[]): Answer {
  const [{ position: _position, ...first }] = characters;
  const names = characters.map((character) => character.class);
  return serializable({
    ...first,
    class: names.join(names.some((name) => [...name].length > 1) ? ' ' : ''),
    confidence: characters.reduce((product, { confidence }) => product * confidence, 1),
    probabilities: new Float32Array(),
    ...('unfamiliar' in first && { unfamiliar: characters.some(({ unfamiliar }) => unfamiliar) }),
    characters,
    seen: sideBySide(characters.map(({ seen }) => seen)),
  });
}

function sideBySide(images: Answer['seen'][]): Answer['seen'] {
  const [{ height, width, channels }] = images;
  const row = width * channels;
  const pixels = new Uint8Array(height * images.length * row);
  for (const [index, image] of images.entries()) {
    for (let y = 0; y < height; y++)
      pixels.set(image.pixels.subarray(y * row, (y + 1) * row), (y * images.length + index) * row);
  }
  return { pixels, height, width: images.length * width, channels };
}

/** JSON would otherwise spell each typed array as an object, with a key for every value. */
function serializable(answer: Answer): Answer {
  return Object.defineProperty(answer, 'toJSON', { value: toJson });
}

function toJson(this: Answer): object {
  return { ...this, probabilities: Array.from(this.probabilities), seen: undefined };
}
