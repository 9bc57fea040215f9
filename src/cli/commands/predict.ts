import { statSync } from 'node:fs';
import { refuseOption } from '../../engine/core/errors.js';
import { setting } from '../../engine/core/settings.js';
import { readAt } from '../../engine/data/inputs/input.js';
import { textOf } from '../../engine/data/inputs/lines.js';
import { strongest } from '../../engine/data/pictures/measures.js';
import { writeAtomically } from '../../engine/files/write-atomically.js';
import { type Answer, PREDICT_SETTINGS, predictWith } from '../../engine/inference/predict.js';
import { checkNotRunFile } from '../../engine/runs/run-files.js';
import { csvCell } from '../../plugins/loggers/csv-cell.js';
import { type Command, JSON_FLAG } from '../command.js';
import { counted, percent } from '../format.js';
import { printable } from '../terminal.js';

/** From black to white. */
const SHADES = ' .:-=+*#%@';
const NOTES_SHOWN = 5;

export const command: Command = {
  operands: { usage: 'RUN FILE...', min: 2, max: Infinity },
  flags: {
    Flags: {
      show: setting.toggle({ help: 'Draw what the model saw' }),
      output: setting.path({ help: 'Write the answers to this file, as a Kaggle submission', of: 'a CSV file' }),
      ...PREDICT_SETTINGS,
      json: JSON_FLAG,
    },
  },
  examples: [
    'mnist-train predict runs/first photo.jpg --show',
    'mnist-train predict runs/first test.csv --output submission.csv',
  ],
  async run({ values: { show, output, json, ...options }, operands: [run, ...files], terminal }) {
    if (typeof output === 'string') checkOutput(output, files);
    const predictions = await predictWith(run, files, { ...options, onWarning: (message) => terminal.warn(message) });
    const answers = predictions.filter((prediction) => prediction.error === undefined);
    for (const prediction of predictions) {
      if (prediction.error !== undefined) {
        const { file = '', error } = prediction;
        terminal.error([': ', ', ', ' ('].some((next) => error.startsWith(file + next)) ? error : `${file}: ${error}`);
      } else if (show || !(output || json)) {
        const name = printable(nameOf(prediction));
        terminal.print(`${name}: ${terminal.style('bold', prediction.class)} (${percent(prediction.confidence)})`);
        if (show) terminal.print(drawing(prediction.seen));
      }
    }
    const notes = [...new Set(answers.flatMap(({ note }) => note ?? []))].slice(0, NOTES_SHOWN);
    for (const note of json ? [] : notes) terminal.print(terminal.style('dim', terminal.wording.of(note)));
    if (typeof output === 'string' && answers.length > 0) {
      writeAtomically(output, submission(answers));
      terminal.print(printable(`Wrote ${counted(answers.length, 'answer')} to ${output}`));
    }
    if (json) terminal.printJson({ predictions: predictions.map((it) => (it.error === undefined ? plain(it) : it)) });
    return answers.length === predictions.length ? 0 : 2;
  },
};

function nameOf({ file, row, id, idColumn = 'id' }: Answer): string {
  return `${file}${row ? `, row ${row}` : ''}${id === undefined ? '' : ` (${idColumn} ${id})`}`;
}

function checkOutput(output: string, files: string[]): void {
  checkNotRunFile(output);
  const statOf = (path: string) => statSync(path, { bigint: true, throwIfNoEntry: false });
  const target = statOf(output);
  if (!target) return;
  const isInput = files.map(statOf).some((input) => input?.ino === target.ino && input.dev === target.dev);
  const refuse = (problem: string) =>
    refuseOption(`--output ${output} ${problem}. Name a file such as submission.csv.`);
  if (isInput) refuse('is one of the inputs');
  if (target.isDirectory()) refuse('is a folder');
  if (target.isFile() && target.size > 0 && !isSubmission(output)) refuse('holds something else, which would be lost');
}

/** Ours or Kaggle's sample, also after a spreadsheet has saved it: two columns, the second named Label. */
function isSubmission(path: string): boolean {
  return /^("[^\r\n]*"|[^,;\t\r\n]*)[,;\t]"?label"?(\r|\n|$)/i.test(textOf(readAt(path, 0, 256)) ?? '');
}

/** A row goes by its table's own id, or else is numbered from 1 through all the tables. A picture goes by its file. */
function submission(answers: Answer[]): string {
  let rows = 0;
  const lines = answers.map(({ file = '', row, id, class: label }) => {
    const name = row ? String(++rows) : file;
    return `${cell(id ?? name)},${cell(label)}\n`;
  });
  return `${csvCell(answers[0].idColumn ?? 'ImageId')},Label\n${lines.join('')}`;
}

/** A label such as -1 is a number, and no formula. */
function cell(text: string): string {
  return /^[+-]?\d+(\.\d+)?$/.test(text) ? text : csvCell(text);
}

function plain({ seen: _seen, probabilities, ...answer }: Answer): object {
  return { ...answer, probabilities: [...probabilities] };
}

/** Two characters a pixel, since a character is twice as high as it is wide. */
function drawing({ pixels: all, height, width, channels = 1 }: Answer['seen']): string {
  const pixels = strongest(all, channels, Math.max);
  const shadeOf = (value: number) => SHADES[Math.round((value / 255) * (SHADES.length - 1))].repeat(2);
  const rowAt = (_: unknown, y: number) =>
    `|${Array.from(pixels.subarray(y * width, (y + 1) * width), shadeOf).join('')}|`;
  const rows = Array.from({ length: height }, rowAt);
  const edge = `+${'--'.repeat(width)}+`;
  return [edge, ...rows, edge].join('\n');
}
