import type { DataArrays } from '../dataset.js';
import { LabelCollector, type Labels, renumber } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { PixelCollector, sizeText } from '../pixel-collector.js';
import { quote, refuse } from '../refuse.js';
import type { SplitReaders } from './format.js';

const WHERE = 'The arrays';

export function readersOf(arrays: DataArrays): SplitReaders {
  const { pixels, labels, height, width } = arrays;
  if (![height, width].every((side) => Number.isInteger(side) && side > 0)) {
    refuse(WHERE, 'They need a height and a width, as whole numbers above 0.');
  }
  if (![pixels, labels].every((array) => Array.isArray(array) || (ArrayBuffer.isView(array) && 'length' in array))) {
    refuse(WHERE, 'They need pixels and labels, each a typed array or a flat array.');
  }
  const area = height * width;
  if (pixels.length !== labels.length * area) {
    const needed = `${labels.length} labels at ${sizeText(arrays)} need ${labels.length * area} pixels`;
    refuse(WHERE, `${needed}, not ${pixels.length}. Give one flat array of [samples, height, width].`);
  }
  return {
    async train({ note }) {
      const collector = new PixelCollector(WHERE, 'sample', labels.length, { height, width });
      const image = new Float64Array(area);
      for (let row = 0; row < labels.length; row++) {
        for (let i = 0; i < area; i++) image[i] = Number(pixels[row * area + i] ?? Number.NaN);
        collector.add(image, row + 1);
      }
      return { where: WHERE, images: collector.finish((text) => note(`${WHERE}: ${text}`)), labels: labelsOf(arrays) };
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
  const stranger = found.names.find((name) => !names.includes(name));
  if (stranger)
    refuse(WHERE, `The label ${quote(stranger)} is none of the classes. Count them from 0 to ${names.length - 1}.`);
  return { indices: renumber(found.indices, found.names.map(Number)), names, titles: [...classes] };
}
