import { sizeOf } from '../../core/shape.js';
import { greyOf, RGB, sizeText } from '../../images/image.js';
import { conversionNote } from '../colour.js';
import type { DataArrays } from '../dataset.js';
import { quote, refuse } from '../errors.js';
import { LabelCollector, type Labels, renumber } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { PixelCollector } from '../pixel-collector.js';
import type { SplitReaders } from './format.js';

const WHERE = 'The arrays';

export function readersOf(arrays: DataArrays): SplitReaders {
  const { pixels, labels, height, width, channels = 1 } = arrays;
  if (![height, width].every((side) => Number.isInteger(side) && side > 0)) {
    refuse(WHERE, 'They need a height and a width, as whole numbers above 0.');
  }
  if (![pixels, labels].every((array) => Array.isArray(array) || (ArrayBuffer.isView(array) && 'length' in array))) {
    refuse(WHERE, 'They need pixels and labels, each a typed array or a flat array.');
  }
  if (channels !== 1 && channels !== RGB) refuse(WHERE, `Their channels must be 1 or 3, not ${channels}.`);
  const size = height * width * channels;
  if (pixels.length !== labels.length * size) {
    const needed = `${labels.length} labels at ${sizeText(arrays)} need ${labels.length * size} ${channels === RGB ? 'values' : 'pixels'}`;
    const remedy =
      'Give one flat array of [samples, height, width], or with `channels: 3` of [samples, height, width, 3].';
    refuse(WHERE, `${needed}, not ${pixels.length}. ${remedy}`);
  }
  return {
    async train(request) {
      const note = (text: string): void => request.note(`${WHERE}: ${text}`);
      const shape = { height, width, channels: Math.min(channels, request.channels ?? channels) };
      const collector = new PixelCollector(WHERE, 'sample', labels.length, shape, { infer: request.infer, note });
      const image = new Float64Array(sizeOf(shape));
      const valueAt = (at: number): number => Number(pixels[at] ?? Number.NaN);
      const greyAt = (at: number): number => {
        const colour = [valueAt(at), valueAt(at + 1), valueAt(at + 2)] as const;
        // Round integer input, or a dark 0 to 255 image could be mistaken for one on the 0 to 1 scale.
        return colour.every(Number.isInteger) && Math.max(...colour) > 1
          ? Math.round(greyOf(...colour))
          : greyOf(...colour);
      };
      const read = shape.channels === channels ? valueAt : greyAt;
      const step = channels / shape.channels;
      for (let row = 0; row < labels.length; row++) {
        for (let i = 0; i < image.length; i++) image[i] = read(row * size + i * step);
        collector.add(image, row + 1);
      }
      if (read === greyAt) note(conversionNote(request));
      return { where: WHERE, images: collector.finish(), labels: labelsOf(arrays) };
    },
  };
}

function labelsOf({ labels, classes }: DataArrays): Labels {
  const collector = new LabelCollector(WHERE, 'sample', labels.length);
  for (let row = 0; row < labels.length; row++) collector.add(String(labels[row] ?? ''), row + 1);
  const found = collector.finish();
  if (classes === undefined) return found;

  const areNames = Array.isArray(classes) && classes.every((name) => typeof name === 'string');
  if (!areNames || new Set(classes).size < classes.length || classes.length > MAX_CLASSES) {
    refuse(WHERE, `Their classes must be at most ${MAX_CLASSES} different strings.`);
  }
  const names = classes.map((_, index) => String(index));
  const unknown = found.names.find((name) => !names.includes(name));
  if (unknown)
    refuse(
      WHERE,
      `The label ${quote(unknown)} is not an index into the classes. Number the labels from 0 to ${names.length - 1}.`,
    );
  return { indices: renumber(found.indices, found.names.map(Number)), names, titles: [...classes] };
}
