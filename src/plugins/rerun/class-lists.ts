// A validation's results by class, as Markdown with the classes' full names.
import { commonestConfusions, count, percent } from '../support.js';
import { markdownLines, plainMarkdown } from './markdown.js';
import { MAX_CAPTIONED_CLASSES, matrixHeadings } from './pictures.js';

const CONFUSIONS = 20;
const BAR_LENGTH = 12;
const EIGHTHS = ' ▏▎▍▌▋▊▉';

/** `rows` is the confusion matrix, and `totals` are the sums of its rows. */
export function confusionList(rows: number[][], totals: number[], classes: string[]): string {
  const lines = commonestConfusions(rows, CONFUSIONS).map(({ label, predicted, images }) => {
    const [actual, answer] = [label, predicted].map((index) => `**${plainMarkdown(classes[index])}**`);
    return `- ${count(images)} of ${count(totals[label])} ${actual} predicted as ${answer}`;
  });
  return lines.join('\n') || 'No mistakes';
}

/** A named bar for each class: in the matrix's order, or the weakest first if there are many. */
export function accuracyBars(rows: number[][], totals: number[], classes: string[]): string {
  const headings = matrixHeadings(classes);
  const bars = classes.map((name, label) => {
    const key = headings && !name.startsWith(headings[label]) ? `${headings[label]} ` : '';
    const accuracy = totals[label] > 0 ? rows[label][label] / totals[label] : Infinity;
    return { accuracy, line: `\`${barOf(accuracy)}\` **${plainMarkdown(key + name)}**` };
  });
  if (classes.length > MAX_CAPTIONED_CLASSES) bars.sort((a, b) => a.accuracy - b.accuracy || 0);
  return markdownLines(bars.map(({ line }) => line));
}

/** Of constant width, and ending in a visible character, because Markdown trims a code span. */
function barOf(accuracy: number): string {
  if (accuracy > 1) return 'no images'.padStart(BAR_LENGTH + 8);
  const eighths = Math.round(8 * BAR_LENGTH * accuracy);
  const bar = '█'.repeat(eighths >> 3) + EIGHTHS[eighths & 7].trim();
  return bar.padEnd(BAR_LENGTH) + percent(accuracy).padStart(8);
}
