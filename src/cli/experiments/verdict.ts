// A ranking in words: which run or setting is best, and by how much.
import { SCORED_ON_OTHER_DATA } from '../../engine/experiments/compare.js';
import { hasDiverged, type Ranking, type SeedGroup, type Trial } from '../../engine/experiments/ranking.js';
import { count, counted, percent } from '../format.js';
import { settingsText, spreadText, statusText } from './table.js';

export interface Verdict {
  headline: string;
  sentences: string[];
  /** The best run, or the best setting's best run. Undefined if no run has a validation score. */
  best?: Trial;
}

type NameOf = (trial: Trial) => string;

const points = (share: number): string => `${(100 * share).toFixed(2)} points`;

export function verdictOf({ trials, overSeeds, warnings }: Ranking, nameOf: NameOf): Verdict {
  const scored = trials.filter((trial) => trial.validAccuracy !== null && !hasDiverged(trial));
  if (scored.length === 0) return { headline: 'No run has a validation score', sentences: whyUnscored(trials) };
  if (warnings.some((warning) => warning.startsWith(SCORED_ON_OTHER_DATA))) {
    const [best] = scored;
    const sentence = `${nameOf(best)} has the highest validation accuracy, ${percent(Number(best.validAccuracy))}.`;
    return { headline: 'No winner: the runs were scored on different data', sentences: [sentence], best };
  }
  return overSeeds.length > 1 ? bestSetting(overSeeds, scored) : bestRun(scored, trials.length, overSeeds[0], nameOf);
}

function whyUnscored(trials: Trial[]): string[] {
  const reasons = trials.map((trial) => {
    if (hasDiverged(trial)) return 'diverged';
    return trial.validSamples === 0 ? 'had no validation samples' : `ended before validation (${statusText(trial)})`;
  });
  const tally = [...new Set(reasons)].map(
    (it) => `${counted(reasons.filter((one) => one === it).length, 'run')} ${it}`,
  );
  return [`${tally.join(', ')}. So there is no best run, no confusion matrix and no list of mistakes.`];
}

function bestRun([best, next]: Trial[], runs: number, seeds: SeedGroup | undefined, nameOf: NameOf): Verdict {
  const named = (trial: Trial): string => {
    const settings = settingsText(trial.settings);
    return settings ? `${nameOf(trial)} (${settings})` : nameOf(trial);
  };
  const accuracy = Number(best.validAccuracy);
  const score = `${named(best)} has a validation accuracy of ${percent(accuracy)}.`;
  if (!next) {
    const sentences = runs > 1 ? [score, 'No other run has a validation score.'] : [score];
    return { headline: `${nameOf(best)} scores ${percent(accuracy)}`, sentences, best };
  }
  const lead = accuracy - Number(next.validAccuracy);
  const isTie = lead === 0 && best.validLoss === next.validLoss;
  const images = `${count(lead * best.validSamples)} of ${counted(best.validSamples, 'image')}`;
  const sentences = [
    score,
    lead > 0
      ? `That is ${points(lead)} (${images}) ahead of ${named(next)}.`
      : `${named(next)} has the same accuracy and ${isTie ? 'the same' : 'a higher'} loss.`,
  ];
  if (seeds)
    sentences.push(`The runs differ only in their seed, and average ${spreadText(seeds.validAccuracy, percent)}.`);
  const margin = lead > 0 ? `by ${points(lead)}` : 'by its loss alone';
  const headline = isTie ? `${nameOf(best)} and ${nameOf(next)} are tied` : `${nameOf(best)} is best, ${margin}`;
  return { headline, sentences, best };
}

function bestSetting([winner, ...others]: SeedGroup[], scored: Trial[]): Verdict {
  const named = ({ settings }: SeedGroup): string => settingsText(settings) || 'the common setting';
  const meanOf = ({ validAccuracy }: SeedGroup): number => validAccuracy?.mean ?? -1;
  const divergence = ({ diverged, runs }: SeedGroup): string => `diverged on ${diverged} of ${counted(runs, 'seed')}`;
  const sentences = [
    `Its mean validation accuracy over ${counted(winner.scored, 'seed')} is ${percent(meanOf(winner))}.`,
  ];
  if (winner.diverged > 0) sentences.push(`It ${divergence(winner)}, and every setting with a score diverged on some.`);

  const demoted = others.filter((group) => meanOf(group) > meanOf(winner));
  const next = others.find((group) => group.validAccuracy && !demoted.includes(group));
  const lead = next ? meanOf(winner) - meanOf(next) : 0;
  if (next) {
    const noise = Math.max(winner.validAccuracy?.std ?? 0, next.validAccuracy?.std ?? 0);
    if (lead === 0) sentences.push(`${named(next)} has the same mean.`);
    else sentences.push(`That is ${points(lead)} ahead of ${named(next)}.`);
    if (lead > 0 && lead < noise)
      sentences.push(`The lead is less than the standard deviation over seeds, ${points(noise)}, so it may be chance.`);
  } else if (demoted.length === 0) sentences.push('No other setting has a validation score.');
  for (const group of demoted.slice(0, 3))
    sentences.push(
      `${named(group)} ${divergence(group)}, so it ranks lower, although its other runs average ${percent(meanOf(group))}.`,
    );

  const isMember = ({ settings }: Trial): boolean =>
    JSON.stringify({ ...settings, seed: undefined }) === JSON.stringify(winner.settings);
  const result = lead > 0 ? `is best, by ${points(lead)}` : next ? 'is tied for best' : 'is best';
  return { headline: `${named(winner)} ${result}`, sentences, best: scored.find(isMember) };
}
