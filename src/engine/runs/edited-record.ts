// run.json is text that anyone can edit. A checkpoint is not, and remembers what the run had been told.
import { join } from 'node:path';
import { MnistTrainError } from '../core/errors.js';
import { RECIPE_SETTINGS } from '../recipe/options.js';
import type { Checkpoint } from './read-checkpoints.js';
import { RUN_FILES } from './run-files.js';
import type { StoredRun } from './run-record.js';

const RECIPE_OPTIONS = ['epochs', 'batchSize', 'maxSteps', ...Object.keys(RECIPE_SETTINGS)];
/** With another of these, a checkpoint's position or its optimizer's state means something else. */
const FIXED = ['batchSize', 'optimizer', 'steps in an epoch'];

export function recipeOptions(options: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(options).filter(([key]) => RECIPE_OPTIONS.includes(key)));
}

/** Refuses an edit with which the checkpoint cannot go on, and returns a warning for any other. */
export function checkEdits(
  { dir, record }: StoredRun,
  { recipe, model }: Checkpoint,
  now: { stepsPerEpoch: number; plannedSteps: number },
): string[] {
  const values: [name: string, before: unknown, after: unknown][] = recipe
    ? RECIPE_OPTIONS.map((key) => [key, recipe[key], record.options[key]])
    : [
        ['steps in an epoch', record.stepsPerEpoch, now.stepsPerEpoch],
        ['planned steps', record.plannedSteps, now.plannedSteps],
      ];
  values.push(['normalization', model.normalization, record.data.normalization]);
  const show = (value: unknown): string => JSON.stringify(value) ?? 'none';
  const edits = values.filter(([, before, after]) => show(before) !== show(after));
  if (edits.length === 0) return [];
  const changes = edits.map(([name, before, after]) => `${name} from ${show(before)} to ${show(after)}`);
  const problem = `${join(dir, RUN_FILES.record)} was changed since the checkpoint: ${changes.join(', ')}.`;
  if (!edits.some(([name]) => FIXED.includes(name))) return [`${problem} The run goes on with the new values.`];
  const remedy = 'Change it back, or give the run folder as `model` to a new run.';
  throw new MnistTrainError('INVALID_RUN', `${problem} The checkpoint cannot go on with that. ${remedy}`);
}
