import sharp from 'sharp';
import { expect, test } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { decodeSmallPng } from '#src/engine/images/small-png.js';

const SIZE = { height: 40, width: 23 };

/** Bands of smooth and rough rows, so that the encoder has a use for each of its filters. */
function pixelsOf(channels: number) {
  return Uint8Array.from({ length: SIZE.height * SIZE.width * channels }, (_, at) => {
    const [y, x] = [Math.floor(at / channels / SIZE.width), Math.floor(at / channels) % SIZE.width];
    const noise = uniform(1, at);
    return [256 * noise, 9 * x + 70 * y, 200 * uniform(2, x), 3 * x + 3 * y + 20 * noise, x * y][y >> 3];
  });
}

const fileOf = (channels: number, options = {}) =>
  sharp(pixelsOf(channels), { raw: { ...SIZE, channels } })
    .toColourspace(channels < 3 ? 'b-w' : 'srgb')
    .png({ adaptiveFiltering: true, ...options })
    .toBuffer();

test.each([1, 2, 3, 4])('a PNG of %i channels gives the pixels that were saved', async (channels) => {
  expect(decodeSmallPng(await fileOf(channels), SIZE)).toEqual({ ...SIZE, channels, pixels: pixelsOf(channels) });
});

test("an indexed PNG gives sharp's pixels, and a damaged one is left to sharp", async () => {
  const file = await fileOf(3, { palette: true });
  expect(decodeSmallPng(file, SIZE).pixels).toEqual(new Uint8Array(await sharp(file).raw().toBuffer()));
  for (let at = 0; at < file.length; at += 37) {
    expect(decodeSmallPng(file.with(at, file[at] ^ 1), SIZE)).toBeUndefined();
    expect(decodeSmallPng(file.subarray(0, at), SIZE)).toBeUndefined();
  }
});
