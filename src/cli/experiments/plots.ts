// The report's curves, as SVG.
import * as Plot from '@observablehq/plot';
import { count } from '../format.js';
import type { Range } from './curves.js';
import { document } from './page.js';

export interface Point {
  /** The run's place in the ranking. */
  run: number;
  x: number;
  y: number;
}

export const COLOURS = ['#4269d0', '#e08a00', '#e0453a', '#17b3cf', '#3ca951', '#e86aa6', '#a463f2', '#9c6b4e'];

/** About a phone's width, so that text is not scaled down there. */
const WIDTH = 380;
const FONT_SIZE = 12;
/** Enough for a digit in the widest common system font. */
const CHARACTER_WIDTH = 0.68 * FONT_SIZE;

function tickText(value: number): string {
  const rounded = Number(value.toPrecision(6));
  return value !== 0 && (Math.abs(value) >= 1e5 || Math.abs(value) < 1e-4) ? rounded.toExponential() : String(rounded);
}

/** Lines leave the plot where they leave `range`. */
export function curves(points: Point[], axes: { x: 'step' | 'epoch'; y: string }, range?: Range): Element {
  const colourOf = ({ run }: Point): string => COLOURS[run];
  const bestOnTop = points.toSorted((a, b) => b.run - a.run);
  const [low, high] = range ?? [-Infinity, Infinity];
  // Browsers do not draw a line to a point that is astronomically far away.
  const reach = 100 * (high - low);
  const drawable = ({ y }: Point): number => Math.max(low - reach, Math.min(high + reach, y));
  const xs = [...new Set(points.map(({ x }) => x))];
  const hasDots = xs.length <= 30 && (axes.x === 'epoch' || xs.length === 1);
  const inside = bestOnTop.filter(({ y }) => y >= low && y <= high);
  const lastLabel = count(Math.max(...xs));
  const draw = (marginLeft: number): Element =>
    Plot.plot({
      ...{ document, width: WIDTH, height: 260, marginLeft, marginTop: 32, marginBottom: 40 },
      marginRight: 4 + (CHARACTER_WIDTH * lastLabel.length) / 2,
      style: { fontSize: `${FONT_SIZE}px` },
      ariaLabel: `${axes.y} by ${axes.x}`,
      x: {
        ...{ label: axes.x, inset: 8, ticks: lastLabel.length > 3 ? 3 : 5 },
        tickFormat: (x: number) => (Number.isInteger(x) ? count(x) : ''),
        tickSize: 0,
        tickPadding: 8,
      },
      y: { label: axes.y, grid: true, nice: !range, domain: range, ticks: 6, tickFormat: tickText },
      color: { type: 'identity' },
      marks: [
        Plot.line(bestOnTop, { x: 'x', y: drawable, z: 'run', stroke: colourOf, clip: range !== undefined }),
        hasDots ? Plot.dot(inside, { x: 'x', y: 'y', fill: colourOf }) : null,
      ],
    });
  // Plot chooses the ticks, so a first drawing shows how much room their labels need.
  const labels = [...draw(0).querySelectorAll('[aria-label="y-axis tick label"] text')];
  return draw(12 + CHARACTER_WIDTH * Math.max(1, ...labels.map(({ textContent }) => textContent?.length ?? 0)));
}
