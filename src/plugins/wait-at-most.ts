import { setTimeout as sleep } from 'node:timers/promises';

/** Whether `work` finished in time. The wait leaves no timer behind that would keep the process alive. */
export function waitAtMost(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  return Promise.race([work.then(() => true), sleep(milliseconds, false, timer)]).finally(() => timer.abort());
}
