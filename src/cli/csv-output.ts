// The CSV files that commands write.

import { statSync } from 'node:fs';
import { ifPossible, refuseOption } from '../engine/core/errors.js';
import { readAt } from '../engine/data/inputs/input.js';
import { textOf } from '../engine/files/text.js';
import { checkNotRunFile } from '../engine/runs/run-files.js';
import { csvCell } from '../plugins/loggers/csv-logger.js';

/** An existing file is overwritten only if it starts with `header`, as an earlier output does. */
export function checkOutput(
  output: string,
  inputs: string[],
  { header, example }: { header: RegExp; example: string },
): void {
  checkNotRunFile(output);
  const statOf = (path: string) => ifPossible(() => statSync(path, { bigint: true }));
  const target = statOf(output);
  if (!target) return;
  const isInput = inputs.map(statOf).some((input) => input?.ino === target.ino && input.dev === target.dev);
  const refuse = (problem: string) => refuseOption(`--output ${output} ${problem}. Name a file such as ${example}.`);
  if (isInput) refuse('is one of the inputs');
  if (target.isDirectory()) refuse('is a folder');
  if (target.isFile() && target.size > 0 && !header.test(textOf(readAt(output, 0, 256)) ?? ''))
    refuse('has other contents, which would be lost');
}

/** Escapes a cell, except for a number such as -1, which is not a spreadsheet formula. */
export function cell(text: string): string {
  return /^[+-]?\d+(\.\d+)?$/.test(text) ? text : csvCell(text);
}
