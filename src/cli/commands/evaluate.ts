import { setting } from '../../engine/core/settings.js';
import { writeAtomically } from '../../engine/files/atomic-write.js';
import {
  EVALUATE_SETTINGS,
  type Evaluation,
  evaluateModel,
  type SampleScore,
} from '../../engine/inference/evaluate.js';
import { type Command, JSON_FLAG } from '../command.js';
import { cell, checkOutput } from '../csv-output.js';
import { count, counted, percent } from '../format.js';
import { layOutTable } from '../table.js';
import { printable, type Terminal } from '../terminal.js';

/** With more classes than this, no terminal is wide enough for the matrix. */
const MOST_COLUMNS = 30;
const MISTAKES_SHOWN = 15;
const SAMPLES_FILE = { header: /^"?index"?[,;\t].*prediction.*confidence/, example: 'samples.csv' };

export const command: Command = {
  operands: { usage: 'RUN', min: 1, max: 1 },
  flags: {
    Flags: {
      ...EVALUATE_SETTINGS,
      output: setting.path({
        help: "Write each sample's label, prediction and loss, the highest loss first",
        of: 'a CSV file',
      }),
      json: JSON_FLAG,
    },
  },
  examples: [
    'mnist-train evaluate runs/first --full-dataset',
    'mnist-train evaluate runs/first --data more.csv --json',
  ],
  async run({ values: { json, output, ...options }, operands: [run], terminal }) {
    if (typeof output === 'string') checkOutput(output, [options.data ?? []].flat() as string[], SAMPLES_FILE);
    const { bySample = [], ...evaluation } = await evaluateModel(run, {
      ...options,
      bySample: output !== undefined,
      onWarning: (message) => terminal.warn(message),
    });
    if (json) terminal.printJson(evaluation);
    else terminal.print(describe(evaluation, terminal).join('\n'));
    if (typeof output === 'string') {
      writeAtomically(output, samplesCsv(bySample));
      terminal.print(printable(`\nWrote ${counted(bySample.length, 'sample')} to ${output}`));
    }
    return 0;
  },
};

function samplesCsv(scores: SampleScore[]): string {
  const rows = scores
    .toSorted((a, b) => b.loss - a.loss)
    .map((score) => Object.values(score).map((value) => (typeof value === 'string' ? cell(value) : value)));
  return [Object.keys(scores[0]), ...rows].map((row) => `${row.join(',')}\n`).join('');
}

function describe(evaluation: Evaluation, terminal: Terminal): string[] {
  const { data, split, samples, loss, accuracy, classes, byClass, notes = [] } = evaluation;
  const { balancedAccuracy, calibrationError, validatesOnTest } = evaluation;
  const source = printable(split ? `${data}, ${validatesOnTest ? 'test' : split} split` : data);
  const standIn = validatesOnTest ? ', which the run validated on' : '';
  const rows = byClass.map((row) => [
    count(row.samples),
    row.accuracy === null ? '-' : percent(row.accuracy),
    ...[row.precision, row.f1].map((rate = 0) => percent(rate)),
    row.class,
  ]);
  return [
    `Accuracy ${terminal.style('bold', percent(accuracy))}, loss ${loss.toFixed(4)}, on ${counted(samples, 'image')} of ${source}${standIn}`,
    `Balanced accuracy ${percent(balancedAccuracy)}, calibration error ${percent(calibrationError)}`,
    ...notes.map((note) => terminal.style('dim', terminal.wording.of(note))),
    '',
    ...table([['Images', 'Accuracy (recall)', 'Precision', 'F1', 'Class'], ...rows]),
    '',
    ...(classes.length > MOST_COLUMNS ? commonMistakes(evaluation) : confusionMatrix(evaluation)),
  ];
}

function confusionMatrix({ classes, confusion }: Evaluation): string[] {
  const short = classes.every((name) => /^[!-~]{1,3}$/.test(name));
  const headings = classes.map((name, index) => (short ? name : `#${index + 1}`));
  const rows = confusion.map((row, label) => [
    headings[label],
    ...row.map((n) => String(n || '.')),
    short ? '' : classes[label],
  ]);
  return [
    'Confusion matrix: a row for each label, a column for each prediction',
    ...table([['', ...headings, ''], ...rows]),
  ];
}

function commonMistakes({ classes, confusion }: Evaluation): string[] {
  const cells = confusion.flatMap((row, label) => row.map((times, guess) => ({ times, label, guess })));
  const mistakes = cells
    .filter(({ times, label, guess }) => times > 0 && label !== guess)
    .sort((a, b) => b.times - a.times);
  const rows = mistakes
    .slice(0, MISTAKES_SHOWN)
    .map(({ times, label, guess }) => [count(times), `${classes[label]} predicted as ${classes[guess]}`]);
  return ['Most common mistakes (--json has the whole confusion matrix)', ...table(rows)];
}

/** The last column holds class names, and the others hold numbers. */
function table(rows: string[][]): string[] {
  return layOutTable(
    rows.map((row) => row.map(printable)),
    (column) => column < rows[0].length - 1,
  );
}
