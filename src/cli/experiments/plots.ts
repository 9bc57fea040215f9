// The report's figures, as SVG.
import * as Plot from '@observablehq/plot';
import type { Evaluation } from '../../engine/inference/evaluate.js';

export interface Point {
  /** The run's place in the ranking. */
  run: number;
  x: number;
  y: number;
}

export const COLOURS = ['#4269d0', '#e08a00', '#e0453a', '#17b3cf', '#3ca951', '#e86aa6', '#a463f2', '#9c6b4e'];

/** About a phone's width, so that text is not scaled down there. */
const WIDTH = 380;
const MOST_NAMED_CLASSES = 30;
const MOST_COUNTED_CLASSES = 12;
const STYLE = { fontSize: '12px' };

export function curves(
  document: Document,
  points: Point[],
  axes: { x: 'step' | 'epoch'; y: string; percent?: boolean },
): Element {
  const colourOf = ({ run }: Point): string => COLOURS[run];
  const bestOnTop = points.toSorted((a, b) => b.run - a.run);
  const byEpoch = axes.x === 'epoch';
  const epochs = [...new Set(points.map(({ x }) => x))];
  return Plot.plot({
    ...{ document, width: WIDTH, height: 260, marginLeft: 46, marginTop: 28, marginBottom: 36, style: STYLE },
    ariaLabel: `${axes.y} by ${axes.x}`,
    x: { label: axes.x, inset: 8, ...(byEpoch && { tickFormat: 'd', ticks: epochs.length <= 10 ? epochs : 6 }) },
    y: { label: axes.y, grid: true, nice: true, percent: axes.percent },
    color: { type: 'identity' },
    marks: [
      Plot.line(bestOnTop, { x: 'x', y: 'y', z: 'run', stroke: colourOf }),
      byEpoch && epochs.length <= 30 ? Plot.dot(bestOnTop, { x: 'x', y: 'y', fill: colourOf }) : null,
    ],
  });
}

export function confusionMatrix(document: Document, { classes, confusion, byClass }: Evaluation): Element {
  const cells = confusion.flatMap((row, label) =>
    row.flatMap((images, predicted) => (images > 0 ? { label, predicted, images } : [])),
  );
  type Cell = (typeof cells)[number];
  const names = classes.map((name) => ([...name].length > 11 ? `${[...name].slice(0, 10).join('')}…` : name));
  const isNamed = classes.length <= MOST_NAMED_CLASSES;
  const margin = 34 + (isNamed ? 7 * Math.max(...names.map((name) => [...name].length)) : 0);
  const axis = {
    domain: [...classes.keys()],
    tickSize: 0,
    tickFormat: (index: number) => (isNamed ? names[index] : ''),
  };
  // The power below 1 keeps a few mistakes visible beside hundreds of correct predictions.
  const strength = ({ images, label }: Cell): number => 0.1 + 0.5 * (images / byClass[label].samples) ** 0.4;
  const place = { x: 'predicted', y: 'label' };
  return Plot.plot({
    ...{ document, width: WIDTH, height: WIDTH, marginLeft: margin, marginBottom: margin, style: STYLE },
    ariaLabel: 'Confusion matrix',
    x: { ...axis, label: 'prediction', tickRotate: margin > 50 ? -60 : 0 },
    y: { ...axis, label: 'label' },
    color: { type: 'identity' },
    opacity: { type: 'identity' },
    marks: [
      Plot.frame({ strokeOpacity: 0.2 }),
      Plot.cell(cells, {
        ...place,
        fillOpacity: strength,
        fill: ({ label, predicted }: Cell) => COLOURS[label === predicted ? 0 : 2],
      }),
      classes.length <= MOST_COUNTED_CLASSES
        ? Plot.text(cells, { ...place, text: ({ images }: Cell) => String(images), fontSize: 10 })
        : null,
    ],
  });
}
