// Small helpers that several built-in plugins share.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Metric } from '../index.js';

export const SPLITS = ['train', 'valid', 'test', 'system'] as const satisfies Metric['split'][];

/** Adds thousands separators. `toLocaleString` would load locale data, which takes tens of milliseconds. */
export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(2)}%`;
}

/** A diverging run's loss can have dozens of digits. */
export function lossText(loss: number): string {
  return Math.abs(loss) < 1e4 ? loss.toFixed(4) : loss.toExponential(1);
}

/** The largest counts off the diagonal of a [label, prediction] matrix. */
export function commonestConfusions(
  confusion: number[][],
  most: number,
): { label: number; predicted: number; images: number }[] {
  const cells = [];
  for (const [label, row] of confusion.entries())
    for (let predicted = 0; predicted < row.length; predicted++)
      if (row[predicted] > 0 && predicted !== label) cells.push({ label, predicted, images: row[predicted] });
  return cells.sort((a, b) => b.images - a.images).slice(0, most);
}

/** Whether `work` finished in time. The wait leaves no timer behind that would keep the process alive. */
export function waitAtMost(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  return Promise.race([work.then(() => true), sleep(milliseconds, false, timer)]).finally(() => timer.abort());
}

/** Undefined if `work` throws. */
export function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
