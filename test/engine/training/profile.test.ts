import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { resume, train } from 'mnist-train';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Profiler } from '#src/engine/core/profiler.js';
import { MAX_TRACE_EVENTS, RunProfile } from '#src/engine/training/profile.js';
import { runCommand, TINY_FLAGS } from '../../support/command.js';
import { temporaryFolder } from '../../support/files.js';
import { TINY } from '../../support/training.js';

const secondsByName = (rows) => Object.fromEntries(rows.map(({ name, seconds }) => [name, seconds]));

function tracksOf(json: string) {
  const { traceEvents } = JSON.parse(json);
  const slicesOf = (tid: number) => traceEvents.filter((event) => event.ph === 'X' && event.tid === tid);
  return Object.fromEntries(
    traceEvents.filter(({ ph }) => ph === 'M').map(({ args, tid }) => [args.name, slicesOf(tid)]),
  );
}

describe('on a scripted clock', () => {
  let now = 0;
  const useClock = () => {
    now = 0;
    vi.spyOn(performance, 'now').mockImplementation(() => now);
  };
  afterEach(() => void vi.restoreAllMocks());

  /** A step group's timeline that starts now. The clock is restored afterwards. */
  function timelineOf(sections: [name: string, milliseconds: number][]) {
    const [profiler, started] = [new Profiler(), now];
    profiler.start();
    for (const [name, milliseconds] of sections) {
      profiler.enter(name);
      now += milliseconds;
    }
    const timeline = profiler.finish();
    now = started;
    return timeline;
  }

  function runHooks(profile: RunProfile, milliseconds: number) {
    now += milliseconds;
    profile.addHooks(now - milliseconds);
  }

  test('a row is the mean over the workers, and rows come in the order of a step', () => {
    useClock();
    const profile = new RunProfile(2);
    const fast = timelineOf([
      ['update', 100],
      ['a forward', 200],
      ['waiting', 500],
    ]);
    const slow = timelineOf([
      ['a forward', 700],
      ['update', 100],
    ]);
    profile.addStepGroup([fast, slow], 1);
    expect(profile.rows.map(({ name, seconds, share }) => [name, seconds.toFixed(3), share.toFixed(3)])).toEqual([
      ['a forward', '0.450', '0.450'],
      ['update', '0.100', '0.100'],
      ['waiting', '0.250', '0.250'],
      ['plugins', '0.000', '0.000'],
      ['coordination', '0.200', '0.200'],
    ]);
  });

  test.each([
    ['during a longer step group cost nothing', { before: 0, beside: 300, seconds: 0.5 }, 0],
    [
      'during a shorter step group cost the time by which they outlast it',
      { before: 0, beside: 800, seconds: 0.8 },
      0.3,
    ],
    ['while the workers are idle cost all their time', { before: 200, beside: 0, seconds: 0.75 }, 0.2],
  ])('hooks that run %s', (_, { before, beside, seconds }, expected) => {
    useClock();
    const profile = new RunProfile(1);
    runHooks(profile, 5000);
    profile.startTraining();
    runHooks(profile, before);
    profile.stepGroupDispatched();
    const timeline = timelineOf([['update', 500]]);
    runHooks(profile, beside);
    profile.addStepGroup([timeline], seconds);
    const { plugins, coordination } = secondsByName(profile.rows);
    expect(plugins).toBeCloseTo(expected);
    expect(coordination).toBeCloseTo(seconds - 0.5 - expected);
  });

  test("a long run's trace keeps its start and its end, and the rows still count all of it", () => {
    useClock();
    const profile = new RunProfile(1);
    const sections = Array.from({ length: 1000 }, (_, index): [string, number] => [`layer ${index % 2}`, 1]);
    for (; now < 200_000; now += 1000) profile.addStepGroup([timelineOf(sections)], 1);
    expect(JSON.parse(profile.trace).traceEvents.length).toBeLessThanOrEqual(MAX_TRACE_EVENTS);
    const slices = tracksOf(profile.trace)['worker 0'];
    const gaps = slices.filter(({ name }) => name.endsWith('left out'));
    expect(gaps.map(({ name }) => Number.parseInt(name, 10))).toEqual([200 * 1001 - slices.length + 1]);
    expect(slices.map(({ ts }) => ts)).toEqual([0, ...slices.slice(0, -1).map(({ ts, dur }) => ts + dur)]);
    expect(slices.at(-1).ts + slices.at(-1).dur).toBe(200e6);
    expect(secondsByName(profile.rows)['layer 1']).toBeCloseTo(100);
  });
});

test('--profile prints each layer in both directions, and writes a trace whose slices never overlap', async () => {
  const flags = [...TINY_FLAGS, ...'--num-workers 2 --batch-size 32 --epochs 1 --profile --json --out run'.split(' ')];
  const { code, stdout, stderr, cwd } = await runCommand(flags);
  const { profile } = JSON.parse(stdout);
  const layers = [
    ...['conv2d_1 + max_pooling2d_1', 'conv2d_1 (relu)', 'conv2d_2 + max_pooling2d_2', 'conv2d_2 (relu)'],
    ...['dense_1', 'dense_1 (relu)', 'dense_2'],
  ];
  expect([code, ...profile.map(({ name }) => name)]).toEqual([
    ...[0, 'augmentation', 'weight layout', ...layers.map((layer) => `${layer} forward`), 'loss'],
    ...layers.toReversed().map((layer) => `${layer} backward`),
    ...['gradient sum', 'update', 'waiting', 'plugins', 'coordination'],
  ]);
  expect(stderr).toMatch(/^Profile, mean of 2 workers +ms +µs a step +share\naugmentation +[\d.]+ +[\d.,]+ +[\d.]+%$/m);
  expect(stderr).toContain(`open ${join('run', 'profile.json')} at ui.perfetto.dev`);

  const tracks = tracksOf(readFileSync(join(cwd, 'run/profile.json'), 'utf8'));
  expect(Object.keys(tracks)).toEqual(['main thread', 'scoring', 'worker 0', 'worker 1']);
  expect(tracks['worker 1'].filter(({ name }) => name === 'update')).toHaveLength(2);
  for (const slices of Object.values(tracks)) {
    expect(slices.filter(({ ts, dur }, i) => dur < 0 || ts + dur > (slices[i + 1]?.ts ?? Infinity))).toEqual([]);
  }
  // The threads' clocks are lined up.
  expect(tracks['worker 0'][0].ts).toBeGreaterThan(tracks['main thread'][0].ts);
  expect(tracks['worker 0'].at(-1).ts).toBeLessThan(tracks.scoring[0].ts);
});

test('a plugin that holds the workers up is charged for it', async () => {
  const plugins = [{ name: 'slow', pauseEvery: { steps: 3 }, onPause: () => sleep(210) }];
  const { profile } = await train({ ...TINY, profile: true, plugins });
  expect(secondsByName(profile).plugins).toBeGreaterThan(0.2);
});

test('a run without it has no profile, and can be resumed with one, which covers the remaining steps', async () => {
  const out = join(temporaryFolder(), 'run');
  const plugins = [{ name: 'stops', onEpochEnd: (_, { stop }) => stop('enough') }];
  const stopped = await train({ ...TINY, epochs: 2, out, plugins });
  expect([stopped.profile, existsSync(join(out, 'profile.json'))]).toEqual([undefined, false]);
  const { profile, trainSeconds } = await resume(out, { profile: true });
  expect(profile.reduce((sum, { seconds }) => sum + seconds, stopped.trainSeconds)).toBeCloseTo(trainSeconds, 3);
  const slices = tracksOf(readFileSync(join(out, 'profile.json'), 'utf8'))['worker 0'];
  expect(slices.filter(({ name }) => name === 'update')).toHaveLength(4);
});
