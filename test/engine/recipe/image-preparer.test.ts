import { expect, test } from 'vitest';
import { draw, permutation, uniform } from '#src/engine/core/random.js';
import { AUGMENTATION, ImagePreparer } from '#src/engine/recipe/augmentation.js';
import { colouredDigits, digitsOnPaper, PAPER } from '../../support/colour.js';
import { loadWhole, noise } from '../data/writers.js';

const SIDE = 41;
const CENTRE = 20;

test.each([AUGMENTATION, { rotate: 180, scale: 0.3, shift: 4, flip: true }])(
  'augmentation by %o moves a spot by the randomly drawn amounts',
  (limits) => {
    const preparer = new ImagePreparer({ height: SIDE, width: SIDE, channels: 1, normalization: { mean: 0, std: 1 } });
    const pixels = new Uint8Array(SIDE * SIDE);
    for (let y = -1; y <= 1; y++) pixels.fill(255, (CENTRE + y) * SIDE + CENTRE + 9, (CENTRE + y) * SIDE + CENTRE + 12);
    for (let stream = 0; stream < 50; stream++) {
      const inputs = preparer.prepare(pixels, [0], { ...limits, stream });
      const key = draw(stream, 0);
      const [turn, growth, right, down, side] = [0, 1, 2, 3, 4].map((index) => 2 * uniform(key, index) - 1);
      const [angle, scale] = [(turn * limits.rotate * Math.PI) / 180, 1 + growth * limits.scale];
      const direction = limits.flip && side < 0 ? -1 : 1;
      const mass = inputs.reduce((sum, value) => sum + value);
      const x = inputs.reduce((sum, value, i) => sum + value * (i % SIDE), 0) / mass;
      const y = inputs.reduce((sum, value, i) => sum + value * Math.floor(i / SIDE), 0) / mass;
      expect(Math.abs(x - (CENTRE + direction * (limits.shift * right + 10 * scale * Math.cos(angle))))).toBeLessThan(
        0.1,
      );
      expect(Math.abs(y - (CENTRE + limits.shift * down + 10 * scale * Math.sin(angle)))).toBeLessThan(0.1);
    }
  },
);

test.each([
  ['tinted paper', digitsOnPaper(20), PAPER],
  ['black', colouredDigits(20), [0, 0, 0]],
  ['no plain background', { ...noise(20, 28, 3 * 28), width: 28, channels: 3 }, [0, 0, 0]],
])('a shift fills images on %s with their background, or else black', async (_, data, expected) => {
  const dataset = await loadWhole(data, { normalize: [0, 1 / 255] });
  const farAway = { ...AUGMENTATION, shift: 1e6, stream: 1 };
  const inputs = new ImagePreparer(dataset).prepare(dataset.splits.train.pixels, [0], farAway);
  expect(Array.from(inputs, Math.round)).toEqual(Array(784).fill(expected).flat());
});

test('a shuffle visits every sample once, in an order that its key decides', () => {
  const order = permutation(1, 1000);
  expect([...order.toSorted()]).toEqual([...Array(1000).keys()]);
  expect(permutation(1, 1000)).toEqual(order);
  expect(permutation(2, 1000)).not.toEqual(order);
});
