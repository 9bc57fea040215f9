import { refuseOption } from '../../engine/core/errors.js';
import { setting } from '../../engine/core/settings.js';
import { compareRuns } from '../../engine/experiments/compare.js';
import { writeAtomically } from '../../engine/files/atomic-write.js';
import { type Command, JSON_FLAG } from '../command.js';
import { rankingCsv, rankingText } from '../experiments/table.js';
import { shortPath } from '../format.js';
import { RESULT_CHANGING_FLAGS } from '../plugins.js';
import { printable } from '../terminal.js';

export const command: Command = {
  operands: { usage: 'RUN_OR_FOLDER...', min: 1, max: Infinity },
  flags: {
    Output: {
      html: setting.path({
        help: 'Write a self-contained HTML report, with curves and misclassified images',
        of: 'an .html file',
        matching: /\.html?$/i,
      }),
      csv: setting.toggle({ help: 'Print the table as CSV' }),
      json: JSON_FLAG,
    },
  },
  examples: [
    'mnist-train compare runs',
    'mnist-train compare runs/rates --html report.html',
    'mnist-train compare runs --csv > runs.csv',
  ],
  async run({ values: { html, csv, json }, operands, terminal }) {
    if (csv && json) refuseOption('--csv and --json both print the table. Give only one of them.');
    const ranking = compareRuns(operands, Object.keys(RESULT_CHANGING_FLAGS));
    if (typeof html === 'string') {
      const { reportPage } = await import('../experiments/report.js');
      const warn = (message: string): void => void ranking.warnings.push(message);
      writeAtomically(html, await reportPage(ranking, warn, (message) => terminal.wording.of(message)));
    }
    for (const warning of ranking.warnings) terminal.warn(warning);
    terminal.print(csv ? rankingCsv(ranking) : rankingText(ranking, terminal));
    if (typeof html === 'string' && !csv) terminal.print(printable(`\nWrote ${shortPath(html)}`));
    if (json) terminal.printJson(ranking);
    return 0;
  },
};
