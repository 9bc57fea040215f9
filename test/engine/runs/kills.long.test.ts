import { expect, test } from 'vitest';
import { JOBS, killAndResume, MOMENTS, uninterruptedRun } from './kills.js';

test.each([
  { count: 200, job: 'cheapest', concurrency: 2, moments: Object.values(MOMENTS) },
  {
    count: 20,
    job: 'twoWorkers',
    concurrency: 1,
    moments: [MOMENTS.checkpointIsWritten, MOMENTS.training, MOMENTS.training],
  },
])(
  '$count runs ($job) killed at seeded moments resume or restart bit-identically to an uninterrupted run',
  async (plan) => {
    const { count, job, concurrency, moments } = plan;
    const reference = await uninterruptedRun(JOBS[job]);
    const kills = [];
    let seed = 0;
    const work = async () => {
      // A run that finishes before its moment comes was not killed, and does not count.
      while (kills.length < count && ++seed <= 3 * count) {
        const attempt = await killAndResume(seed, reference, moments[seed % moments.length]);
        if (attempt.killed) kills.push(attempt);
      }
    };
    await Promise.all(Array.from({ length: concurrency }, work));
    const stats = {
      beforeRunJson: kills.filter(({ wasRun }) => !wasRun).length,
      beforeCheckpoint: kills.filter(({ resumedAfter }) => resumedAfter === 0).length,
      afterCheckpoint: kills.filter(({ resumedAfter }) => resumedAfter > 0).length,
      inWrite: kills.filter(({ inWrite }) => inWrite).length,
    };
    console.log(`${kills.length} kills:`, stats);
    expect(kills.length).toBeGreaterThanOrEqual(count);
    expect(Math.min(stats.afterCheckpoint, stats.inWrite)).toBeGreaterThan(0);
    if (moments.includes(MOMENTS.anyTime)) expect(Math.min(...Object.values(stats))).toBeGreaterThan(0);
  },
);
