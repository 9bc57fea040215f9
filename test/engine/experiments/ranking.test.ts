import { describe, expect, test } from 'vitest';
import { verdictOf } from '#src/cli/experiments/verdict.js';
import { SCORED_ON_OTHER_DATA } from '#src/engine/experiments/compare.js';
import { ranking } from '#src/engine/experiments/ranking.js';

const DIVERGED = { status: 'failed', error: { code: 'DIVERGED', message: '' } };

/** Each row is a learning rate, a seed, a validation accuracy or null, and other fields. */
const trialsOf = (...rows) =>
  rows.map(([learningRate, seed, validAccuracy, more], index) => ({
    ...{ settings: { learningRate, ...(seed && { seed }) }, status: 'completed', runDir: `run-${index + 1}` },
    ...{ validAccuracy, validLoss: validAccuracy && 1 - validAccuracy, validSamples: 1000, testAccuracy: null },
    ...more,
  }));

const RISKY = trialsOf(
  [1, 1, 0.99],
  [1, 2, null, DIVERGED],
  [0.1, 1, 0.9],
  [0.1, 2, 0.94],
  [0.01, 1, 0.91],
  [0.01, 2, 0.91],
);

describe('over seeds', () => {
  test('a setting that diverged on a seed ranks below those that never did', () => {
    const groups = ranking(RISKY, []).overSeeds.map(({ settings, diverged }) => [settings.learningRate, diverged]);
    expect(groups).toEqual([
      [0.1, 0],
      [0.01, 0],
      [1, 1],
    ]);
  });

  test('an interrupted seed does not count against its setting', () => {
    const trials = trialsOf([0.1, 1, 0.9], [0.1, 2, 0.9], [1, 1, 0.99], [1, 2, null, { status: 'interrupted' }]);
    expect(ranking(trials, []).overSeeds[0]).toMatchObject({ settings: { learningRate: 1 }, scored: 1, runs: 2 });
  });

  test('a repeat of a run counts once', () => {
    const { overSeeds, warnings } = ranking(trialsOf([1, 1, 0.5], [1, 1, 0.5], [1, 2, 1]), []);
    expect([overSeeds, warnings]).toMatchObject([[{ runs: 2, validAccuracy: { mean: 0.75 } }], []]);
  });

  test('runs with one seed and different results are not averaged', () => {
    const { overSeeds, warnings } = ranking(trialsOf([1, 1, 0.5], [1, 1, 0.9]), []);
    expect([overSeeds, warnings]).toEqual([[], [expect.stringContaining('run-1 and run-2 have the same settings')]]);
  });
});

describe('the verdict', () => {
  const said = (trials, warnings = []) => {
    const { headline, sentences, best } = verdictOf(ranking(trials, warnings), ({ runDir }) => runDir);
    return { headline, text: sentences.join(' '), best: best?.runDir };
  };

  test('names the best run and its margin', () => {
    expect(said(trialsOf([1, 0, 0.9], [2, 0, 0.935]))).toEqual({
      headline: 'run-2 is best, by 3.50 points',
      text: expect.stringContaining('3.50 points (35 of 1,000 images) ahead of run-1 (learning-rate=1)'),
      best: 'run-2',
    });
  });

  test('names the best setting, doubts a small lead, and explains why a higher score lost', () => {
    const { headline, text, best } = said(RISKY);
    expect([headline, best]).toEqual(['learning-rate=0.1 is best, by 1.00 points', 'run-4']);
    expect(text).toContain('2.83 points, so it may be chance');
    expect(text).toMatch(/learning-rate=1 diverged on 1 of 2 seeds.*99\.00%/);
  });

  test('calls a tie a tie', () => {
    expect(said(trialsOf([1, 0, 0.9], [2, 0, 0.9])).headline).toBe('run-1 and run-2 are tied');
  });

  test('names no best run if nothing was validated, and says why', () => {
    expect(said(trialsOf([1, 0, null, DIVERGED], [2, 0, null, { validSamples: 0 }]))).toEqual({
      headline: 'No run has a validation score',
      text: expect.stringMatching(/^1 run had no validation samples, 1 run diverged\./),
      best: undefined,
    });
  });

  test('names no winner among runs that were scored on different data', () => {
    expect(said(trialsOf([1, 0, 0.9], [2, 0, 0.8]), [SCORED_ON_OTHER_DATA]).headline).toMatch(/^No winner/);
  });
});
