// The HTML report: one page that needs no network and runs no script. It is built as a DOM, so user text is always
// escaped.
import { dirname, join, relative, sep } from 'node:path';
import { parseHTML } from 'linkedom';
import sharp from 'sharp';
import { messageOf } from '../../engine/core/errors.js';
import { sizeOf } from '../../engine/core/shape.js';
import type { Ranking, Trial } from '../../engine/experiments/ranking.js';
import { evaluateWithImages } from '../../engine/inference/evaluate.js';
import { numericMetrics } from '../../engine/runs/metrics-log.js';
import { RUN_FILES } from '../../engine/runs/run-files.js';
import { counted, percent } from '../format.js';
import { COLOURS, confusionMatrix, curves, type Point } from './plots.js';
import { type Rows, seedRows, settingsText, trialRows } from './table.js';

type Warn = (message: string) => void;
type Child = Element | string;

const MISTAKES = 24;
const MAX_POINTS = 150;

const SKELETON = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>mnist-train: runs compared</title>
<style>
:root { color-scheme: light dark; font: 16px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; white-space: nowrap; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; border-bottom: 1px solid #8884 }
.warning { border-left: 4px solid #e08a00; padding-left: .7rem }
.figures { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 20rem), 1fr)); align-items: start }
.figures svg { width: 100%; max-width: 34rem; height: auto }
.legend { list-style: none; padding: 0; font-size: .9rem }
.mistakes { display: grid; gap: .7rem; grid-template-columns: repeat(auto-fill, minmax(5.2rem, 1fr)); font-size: .8rem }
figure { margin: 0; white-space: pre-line }
img { display: block; width: 100%; image-rendering: pixelated }
</style></head><body></body></html>`;

const { document } = parseHTML(SKELETON);

function element(tag: string, attributes: Record<string, string>, ...children: Child[]): Element {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export async function reportPage({ trials, overSeeds, warnings }: Ranking, warn: Warn): Promise<string> {
  // The page is meant for sharing, so it shows the runs' paths relative to their common folder.
  const folders = trials.map(({ runDir }) => String(runDir));
  let common = dirname(folders[0]);
  while (folders.some((folder) => relative(common, folder).startsWith('..')) && common !== dirname(common))
    common = dirname(common);
  const nameOf = ({ runDir }: Trial): string => relative(common, String(runDir));

  const shown = trials.slice(0, COLOURS.length);
  const legend = shown.map((trial, run) =>
    element(
      'li',
      {},
      element('b', { style: `color: ${COLOURS[run]}` }, '● '),
      `${nameOf(trial)} ${settingsText(trial.settings)}`,
    ),
  );
  document.body.replaceChildren(
    element('h1', {}, `${counted(trials.length, 'run')} compared`),
    ...warnings.map((warning) => element('p', { class: 'warning' }, warning.replaceAll(common + sep, ''))),
    table(trialRows(trials, nameOf)),
    ...(overSeeds.length > 0
      ? [element('h2', {}, 'Mean ± standard deviation over seeds'), table(seedRows(overSeeds))]
      : []),
    element('h2', {}, shown.length < trials.length ? `Curves of the best ${shown.length}` : 'Curves'),
    element('ul', { class: 'legend' }, ...legend),
    element('div', { class: 'figures' }, ...(await allCurves(shown, warn))),
    ...(await bestRunSection(trials[0], nameOf(trials[0])).catch((error: unknown) => {
      warn(`The page has no confusion matrix and no mistakes. ${messageOf(error)}`);
      return [];
    })),
  );
  return `${document}\n`;
}

function table([heading, ...rows]: Rows): Element {
  const line = (tag: string, cells: string[]) => element('tr', {}, ...cells.map((text) => element(tag, {}, text)));
  const body = element('tbody', {}, ...rows.map((row) => line('td', row)));
  return element('div', { class: 'wide' }, element('table', {}, element('thead', {}, line('th', heading)), body));
}

async function allCurves(trials: Trial[], warn: Warn): Promise<Element[]> {
  const points: Record<string, Point[]> = { 'train/loss': [], 'valid/loss': [], 'valid/accuracy': [] };
  for (const [run, { runDir }] of trials.entries()) {
    const series = new Map(Object.keys(points).map((key) => [key, new Map<number, number>()]));
    try {
      for await (const { split, name, step, epoch, value, running = value } of numericMetrics(
        join(String(runDir), RUN_FILES.metrics),
        warn,
      )) {
        // An epoch's last running mean is its score.
        series.get(`${split}/${name}`)?.set(split === 'train' ? step : epoch, split === 'train' ? value : running);
      }
    } catch (error) {
      warn(`${messageOf(error)} The page lacks that run's curves.`);
    }
    for (const [key, values] of series) points[key].push(...thinned([...values]).map(([x, y]) => ({ run, x, y })));
  }
  const figures = [
    ['train/loss', { x: 'step', y: 'training loss' }],
    ['valid/loss', { x: 'epoch', y: 'validation loss' }],
    ['valid/accuracy', { x: 'epoch', y: 'validation accuracy (%)', percent: true }],
  ] as const;
  return figures.flatMap(([key, axes]) => (points[key].length > 0 ? curves(document, points[key], axes) : []));
}

/** Downsamples to at most MAX_POINTS by averaging neighbouring points. */
function thinned(pairs: number[][]): number[][] {
  const together = Math.ceil(pairs.length / MAX_POINTS) || 1;
  return Array.from({ length: Math.ceil(pairs.length / together) }, (_, index) => {
    const near = pairs.slice(index * together, (index + 1) * together);
    return [0, 1].map((axis) => near.reduce((sum, pair) => sum + pair[axis], 0) / near.length);
  });
}

async function bestRunSection({ runDir }: Trial, name: string): Promise<Element[]> {
  const { evaluation, images } = await evaluateWithImages(String(runDir), { bySample: true });
  const { bySample = [], accuracy, samples, data, split } = evaluation;
  const { pixels, height, width, channels } = images;
  const worst = [...bySample.entries()]
    .filter(([, { label, prediction }]) => label !== prediction)
    .sort(([, a], [, b]) => b.loss - a.loss);
  const figures = worst.slice(0, MISTAKES).map(async ([place, { index, label, prediction, confidence }]) => {
    const image = pixels.subarray(place * sizeOf(images), (place + 1) * sizeOf(images));
    const png = await sharp(image, { raw: { height, width, channels: channels as 1 | 3 } })
      .png()
      .toBuffer();
    const picture = element('img', { src: `data:image/png;base64,${png.toString('base64')}`, alt: `Image ${index}` });
    return element(
      'figure',
      {},
      picture,
      element('figcaption', {}, `#${index} is ${label}\npredicted ${prediction} (${Math.round(100 * confidence)}%)`),
    );
  });
  return [
    element('h2', {}, `The best run, ${name}`),
    element(
      'p',
      {},
      `It scores ${percent(accuracy)} on ${counted(samples, 'image')} of ${data}'s ${split === 'valid' ? 'validation' : split} split. Its confusion matrix and its worst mistakes:`,
    ),
    element(
      'div',
      { class: 'figures' },
      confusionMatrix(document, evaluation),
      element('div', { class: 'mistakes' }, ...(await Promise.all(figures))),
    ),
  ];
}
