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
