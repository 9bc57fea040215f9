// The report's section on one run's errors: its confusion matrix, commonest confusions and worst mistakes.
import { basename } from 'node:path';
import sharp from 'sharp';
import { sizeOf } from '../../engine/core/shape.js';
import { type Evaluation, evaluateWithImages } from '../../engine/inference/evaluate.js';
import { commonestConfusions } from '../../plugins/support.js';
import { count, counted, percent } from '../format.js';
import { element, note, table } from './page.js';

const MISTAKES = 24;
const CONFUSIONS = 12;
/** With more classes, the counts do not fit a phone's screen. */
const MAX_MATRIX_CLASSES = 12;
/** If any name is longer, letters stand for the classes in the matrix. */
const MAX_HEADING_LENGTH = 2;

export async function mistakesSection(runDir: string): Promise<Element[]> {
  const { evaluation, images } = await evaluateWithImages(runDir, { bySample: true });
  const { bySample = [], classes, accuracy, samples, data, split } = evaluation;
  const { pixels, height, width, channels } = images;
  const splitName = split === 'valid' ? 'validation' : split;
  const score = `It scores ${percent(accuracy)} on ${counted(samples, 'image')} of the ${splitName} split of ${data}.`;
  const worst = [...bySample.entries()]
    .filter(([, { label, prediction }]) => label !== prediction)
    .sort(([, a], [, b]) => b.loss - a.loss);
  if (worst.length === 0) return [element('p', {}, `${score} It makes no mistakes, so there are none to show.`)];

  const figures = worst.slice(0, MISTAKES).map(async ([place, { index, file, label, prediction, confidence }]) => {
    const image = pixels.subarray(place * sizeOf(images), (place + 1) * sizeOf(images));
    const png = await sharp(image, { raw: { height, width, channels: channels as 1 | 3 } })
      .png()
      .toBuffer();
    const picture = element('img', { src: `data:image/png;base64,${png.toString('base64')}`, alt: `Image ${index}` });
    const caption = `${file === undefined ? `#${index}` : basename(file)} is ${label}\npredicted ${prediction} (${Math.round(100 * confidence)}%)`;
    return element('figure', {}, picture, element('figcaption', {}, caption));
  });
  const hasMatrix = classes.length <= MAX_MATRIX_CLASSES;
  const tooMany = `There is no confusion matrix, because ${classes.length} classes are too many for a readable one. The command evaluate --json gives its counts.`;
  const figureWidth = bySample[0].file !== undefined || classes.some((name) => name.length > 12) ? '9.5rem' : '5.6rem';
  return [
    element('p', {}, score),
    ...(hasMatrix ? [] : [note(tooMany)]),
    element('div', { class: 'figures' }, ...(hasMatrix ? [matrix(evaluation)] : []), confusionList(evaluation)),
    element(
      'h2',
      {},
      worst.length > MISTAKES ? `Its worst ${MISTAKES} of ${count(worst.length)} mistakes` : 'Its mistakes',
    ),
    element('div', { class: 'mistakes', style: `--width: ${figureWidth}` }, ...(await Promise.all(figures))),
  ];
}

function confusionList({ classes, confusion, byClass }: Evaluation): Element {
  const rows = commonestConfusions(confusion, CONFUSIONS).map(({ label, predicted, images }) => [
    classes[label],
    classes[predicted],
    `${count(images)} of ${count(byClass[label].samples)}`,
  ]);
  const list = table([['label', 'predicted', 'images'], ...rows], 'confusions', (heading) => heading !== 'images');
  return element('section', {}, element('h3', {}, 'Most common confusions'), list);
}

function matrix({ classes, confusion, byClass }: Evaluation): Element {
  const isLettered = classes.some((name) => name.length > MAX_HEADING_LENGTH);
  const headings = isLettered ? classes.map((_, index) => String.fromCharCode(65 + index)) : classes;
  const cell = (images: number, label: number, predicted: number): Element => {
    if (images === 0) return element('td', {});
    // The power below 1 keeps a few mistakes visible beside hundreds of correct predictions.
    const strength = 0.1 + 0.5 * (images / byClass[label].samples) ** 0.4;
    const colour = label === predicted ? '66 105 208' : '224 69 58';
    return element('td', { style: `background: rgb(${colour} / ${strength.toFixed(2)})` }, String(images));
  };
  const rows = confusion.map((row, label) =>
    element('tr', {}, element('th', {}, headings[label]), ...row.map((images, at) => cell(images, label, at))),
  );
  const top = element('tr', {}, ...['', ...headings].map((heading) => element('th', {}, heading)));
  // The style sheet scales the font so that a table of this many ems fits its column.
  const widths = headings.map((heading, at) => {
    const digits = String(Math.max(...confusion.map((row) => row[at]))).length;
    return Math.max(1.4, 0.68 * digits, 1.1 * heading.length) + 0.65;
  });
  const ems = widths.reduce((sum, width) => sum + width, Math.max(...widths));
  const key = classes.map((name, index) => element('li', {}, element('b', {}, headings[index]), ` ${name}`));
  return element(
    'section',
    { class: 'matrix', style: `--ems: ${ems.toFixed(1)}` },
    element('h3', {}, 'Confusion matrix'),
    element('table', {}, top, ...rows),
    note('Rows are labels, and columns are predictions.'),
    ...(isLettered ? [element('ul', { class: 'legend' }, ...key)] : []),
  );
}
