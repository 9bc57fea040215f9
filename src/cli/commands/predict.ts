import { setting } from '../../engine/core/settings.js';
import { writeAtomically } from '../../engine/files/atomic-write.js';
import { strongest } from '../../engine/images/image.js';
import { type Answer, withLinesJoined } from '../../engine/inference/answers.js';
import { PREDICT_SETTINGS, predictWith } from '../../engine/inference/predict.js';
import { csvCell } from '../../plugins/loggers/csv-logger.js';
import { type Command, JSON_FLAG } from '../command.js';
import { cell, checkOutput } from '../csv-output.js';
import { counted, percent } from '../format.js';
import { printable } from '../terminal.js';

/** From black to white. */
const INTENSITY_CHARACTERS = ' .:-=+*#%@';
const NOTES_SHOWN = 5;
/**
 * Matches our submission file or Kaggle's sample, even as saved by a spreadsheet: two columns, the second named Label.
 */
const SUBMISSION = { header: /^("[^\r\n]*"|[^,;\t\r\n]*)[,;\t]"?label"?(\r|\n|$)/i, example: 'submission.csv' };

export const command: Command = {
  operands: { usage: 'RUN FILE...', min: 2, max: Infinity },
  flags: {
    Flags: {
      show: setting.toggle({ help: 'Draw each image as the model saw it' }),
      output: setting.path({ help: 'Write the predictions to this file, as a Kaggle submission', of: 'a CSV file' }),
      ...PREDICT_SETTINGS,
      json: JSON_FLAG,
    },
  },
  examples: [
    'mnist-train predict runs/first photo.jpg --show',
    'mnist-train predict runs/first test.csv --output submission.csv',
  ],
  async run({ values: { show, output, json, ...options }, operands: [run, ...files], terminal }) {
    if (typeof output === 'string') checkOutput(output, files, SUBMISSION);
    const predictions = await predictWith(run, files, { ...options, onWarning: (message) => terminal.warn(message) });
    const lines = withLinesJoined(predictions);
    const answers = lines.filter((prediction) => prediction.error === undefined);
    for (const prediction of lines) {
      if (prediction.error !== undefined) {
        const { file = '', error } = prediction;
        terminal.error([': ', ', ', ' ('].some((next) => error.startsWith(file + next)) ? error : `${file}: ${error}`);
      } else if (show || !(output || json)) {
        const name = printable(nameOf(prediction));
        const doubt = prediction.unfamiliar ? ', but it is unlike the training images' : '';
        terminal.print(
          `${name}: ${terminal.style('bold', prediction.class)} (${percent(prediction.confidence)})${doubt}`,
        );
        if (show) terminal.print(drawing(prediction.seen));
      }
    }
    const notes = [...new Set(answers.flatMap(({ note }) => note ?? []))].slice(0, NOTES_SHOWN);
    for (const { file, warning } of answers) if (warning) terminal.warn(`${file}: ${warning}`);
    for (const note of json ? [] : notes) terminal.print(terminal.style('dim', terminal.wording.of(note)));
    if (typeof output === 'string' && answers.length > 0) {
      writeAtomically(output, submission(answers));
      terminal.print(printable(`Wrote ${counted(answers.length, 'answer')} to ${output}`));
    }
    if (json) terminal.printJson({ predictions });
    return answers.length === lines.length ? 0 : 2;
  },
};

function nameOf({ file, row, id, idColumn = 'id' }: Answer): string {
  return `${file}${row ? `, row ${row}` : ''}${id === undefined ? '' : ` (${idColumn} ${id})`}`;
}

/**
 * A table row is identified by its own id, or else numbered from 1 across all tables. An image file is identified by
 * its path.
 */
function submission(answers: Answer[]): string {
  let rows = 0;
  const lines = answers.map(({ file = '', row, id, class: label }) => {
    const name = row ? String(++rows) : file;
    return `${cell(id ?? name)},${cell(label)}\n`;
  });
  return `${csvCell(answers[0].idColumn ?? 'ImageId')},Label\n${lines.join('')}`;
}

/** Two characters a pixel, since a character is twice as high as it is wide. */
function drawing({ pixels: all, height, width, channels }: Answer['seen']): string {
  const pixels = strongest(all, channels, Math.max);
  const charactersFor = (value: number) =>
    INTENSITY_CHARACTERS[Math.round((value / 255) * (INTENSITY_CHARACTERS.length - 1))].repeat(2);
  const rowAt = (_: unknown, y: number) =>
    `|${Array.from(pixels.subarray(y * width, (y + 1) * width), charactersFor).join('')}|`;
  const rows = Array.from({ length: height }, rowAt);
  const edge = `+${'--'.repeat(width)}+`;
  return [edge, ...rows, edge].join('\n');
}
