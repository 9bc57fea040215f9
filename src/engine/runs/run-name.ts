import { randomBytes } from 'node:crypto';

/** Sorts by time, as in 2026-03-14_15-09-26_a3f1 (UTC). The suffix keeps apart runs that start in the same second. */
export function newRunName(): string {
  const time = new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-');
  return `${time}_${randomBytes(2).toString('hex')}`;
}
