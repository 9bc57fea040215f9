// The HTML report of a ranking.
import { homedir } from 'node:os';
import { dirname, relative, sep } from 'node:path';
import { messageOf } from '../../engine/core/errors.js';
import type { Ranking, Settings, Trial } from '../../engine/experiments/ranking.js';
import { counted } from '../format.js';
import { type Range, RunCurves } from './curves.js';
import { document, element, note, table } from './page.js';
import { COLOURS, curves, type Point } from './plots.js';
import { mistakesSection } from './report-mistakes.js';
import type { Column } from './table.js';
import { rowsOf, SEED_COLUMNS, STATUS_COLUMN, settingColumns, settingsText, TRIAL_COLUMNS } from './table.js';
import { verdictOf } from './verdict.js';

type Warn = (message: string) => void;

const MAX_POINTS = 150;
/** More settings share one column, so that the table fits the page. */
const MAX_SETTING_COLUMNS = 3;

const FIGURES = [
  { split: 'train', name: 'loss', x: 'step', y: 'training loss', scale: 1 },
  { split: 'valid', name: 'loss', x: 'epoch', y: 'validation loss', scale: 1 },
  { split: 'valid', name: 'accuracy', x: 'epoch', y: 'validation accuracy (%)', scale: 100 },
] as const;

/** `warn` is told of each part that cannot be made, which the page also says. `reword` prepares a message for users. */
export async function reportPage(ranking: Ranking, warn: Warn, reword: (message: string) => string): Promise<string> {
  const { trials, overSeeds, warnings } = ranking;
  // The page is meant for sharing, so it shows the runs' paths relative to their common folder.
  const folders = trials.map(({ runDir }) => String(runDir));
  let common = dirname(folders[0]);
  while (folders.some((folder) => relative(common, folder).startsWith('..')) && common !== dirname(common))
    common = dirname(common);
  const nameOf = ({ runDir }: Trial): string => relative(common, String(runDir));
  const privateFolders = [common, process.cwd(), homedir()].filter((folder) => folder !== dirname(folder));
  privateFolders.sort((a, b) => b.length - a.length);
  const warning = (message: string): Element => {
    const text = privateFolders.reduce((rest, folder) => rest.replaceAll(folder + sep, ''), reword(message));
    return element('p', { class: 'warning' }, text);
  };
  const missing = (message: string): Element => {
    warn(message);
    return warning(message);
  };

  const { headline, sentences, best } = verdictOf(ranking, nameOf);
  const parts = [element('h1', {}, headline), element('p', {}, sentences.join(' ')), ...warnings.map(warning)];
  if (overSeeds.length > 0)
    parts.push(element('h2', {}, 'Mean ± standard deviation over seeds'), rankingTable(overSeeds, [], SEED_COLUMNS));
  parts.push(
    element('h2', {}, counted(trials.length, 'run')),
    rankingTable(trials, [['run', nameOf]], [STATUS_COLUMN, ...TRIAL_COLUMNS]),
    ...(await curvesSection(trials, nameOf, missing)),
  );
  if (best) {
    const section = await mistakesSection(String(best.runDir)).catch((error: unknown) => [
      missing(`The page has no confusion matrix and no mistakes. ${messageOf(error)}`),
    ]);
    const title = overSeeds.length > 1 ? "The best setting's best run" : 'The best run';
    parts.push(element('h2', {}, `${title}, ${nameOf(best)}`), ...section);
  }
  document.body.replaceChildren(...parts);
  return `${document}\n`;
}

function rankingTable<Row extends { settings: Settings }>(
  rows: Row[],
  names: Column<Row>[],
  figures: Column<Row>[],
): Element {
  const separate = settingColumns(rows);
  const joined: Column<Row> = ['settings', ({ settings }) => settingsText(settings)];
  const columns = [...names, ...(separate.length > MAX_SETTING_COLUMNS ? [joined] : separate), ...figures];
  return table(rowsOf(rows, columns), 'ranking', (heading) => !figures.some(([figure]) => figure === heading));
}

async function curvesSection(
  trials: Trial[],
  nameOf: (trial: Trial) => string,
  missing: (message: string) => Element,
): Promise<Element[]> {
  const shown = trials.slice(0, COLOURS.length);
  const runs = shown.map(({ runDir }) => new RunCurves(String(runDir)));
  const problems: Element[] = [];
  const report: Warn = (message) => void problems.push(missing(message));
  const points = FIGURES.map((): Point[] => []);
  for (const [run, source] of runs.entries()) {
    const pairs = FIGURES.map((): number[][] => []);
    try {
      for await (const point of source.points(report)) {
        const figure = FIGURES.findIndex(({ split, name }) => split === point.split && name === point.name);
        if (figure >= 0) pairs[figure].push([point[FIGURES[figure].x], FIGURES[figure].scale * point.value]);
      }
      if (pairs.every(({ length }) => length === 0))
        problems.push(note(`${nameOf(shown[run])} has no curves, because it logged no steps.`));
    } catch (error) {
      report(`${messageOf(error)} The page lacks that run's curves.`);
    }
    for (const [figure, own] of pairs.entries()) points[figure].push(...thinned(own).map(([x, y]) => ({ run, x, y })));
  }

  const figures = FIGURES.flatMap((figure, index) => {
    if (points[index].length === 0) return [];
    const range = RunCurves.rangeOf(runs, figure)?.map((edge) => figure.scale * edge) as Range | undefined;
    const offScale = shown.filter((_, run) =>
      points[index].some((point) => range && point.run === run && (point.y < range[0] || point.y > range[1])),
    );
    const caption = offScale.length > 0 ? [note(`Goes off this scale: ${offScale.map(nameOf).join(', ')}.`)] : [];
    return element('figure', {}, curves(points[index], figure, range), ...caption);
  });
  if (points[1].length === 0) problems.push(note('There are no validation curves, because no validation was logged.'));
  const legend = shown.map((trial, run) => {
    const status = STATUS_COLUMN[1](trial);
    const text = `${nameOf(trial)} ${settingsText(trial.settings)}${status && ` (${status})`}`;
    return element('li', {}, element('b', { style: `color: ${COLOURS[run]}` }, '● '), text);
  });
  return [
    element('h2', {}, shown.length < trials.length ? `Curves of the first ${shown.length} runs` : 'Curves'),
    element('ul', { class: 'legend' }, ...legend),
    element('div', { class: 'figures' }, ...figures),
    ...problems,
  ];
}

/** Downsamples to at most MAX_POINTS by averaging neighbouring points. */
function thinned(pairs: number[][]): number[][] {
  const together = Math.ceil(pairs.length / MAX_POINTS) || 1;
  return Array.from({ length: Math.ceil(pairs.length / together) }, (_, index) => {
    const near = pairs.slice(index * together, (index + 1) * together);
    return [0, 1].map((axis) => near.reduce((sum, pair) => sum + pair[axis], 0) / near.length);
  });
}
