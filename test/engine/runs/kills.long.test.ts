import { expect, test } from 'vitest';
import { killAndResume, uninterruptedRun } from './kills.js';

test('runs killed at 20 seeded moments, some inside a write, resume to the losses and weights of a whole run', async () => {
  const reference = await uninterruptedRun();
  const kills = [];
  // A run that finishes before its moment comes was not killed, and does not count.
  for (let seed = 1; kills.length < 20 && seed <= 60; seed++) {
    const attempt = await killAndResume(seed, reference);
    if (attempt.killed) kills.push(attempt);
  }
  const inWrite = kills.filter((kill) => kill.inWrite).length;
  console.log(
    `${inWrite} of ${kills.length} kills fell inside a write. Resumed after ${kills.map((it) => it.resumedAfter)}.`,
  );
  expect(kills).toHaveLength(20);
  expect(inWrite).toBeGreaterThan(0);
});
