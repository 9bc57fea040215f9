// Detects edits to run.json, by comparing its options with those stored in a checkpoint.
import { join } from 'node:path';
import { MnistTrainError } from '../core/errors.js';
import { RECIPE_SETTINGS } from '../recipe/options.js';
import type { Checkpoint } from './read-checkpoints.js';
import { RUN_FILES } from './run-files.js';
import type { StoredRun } from './run-record.js';

const RECIPE_OPTIONS = ['epochs', 'batchSize', 'maxSteps', ...Object.keys(RECIPE_SETTINGS)];
/** Changing one of these would invalidate the checkpoint's position in the data or its optimizer state. */
const FIXED = ['batchSize', 'optimizer', 'steps in an epoch'];

export function recipeOptions(options: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(options).filter(([key]) => RECIPE_OPTIONS.includes(key)));
}

/** Throws for an edit that the checkpoint cannot resume with, and returns a warning for any other edit. */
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
  if (!edits.some(([name]) => FIXED.includes(name))) return [`${problem} The run continues with the new values.`];
  const remedy = 'Change it back, or give the run folder as `model` to a new run.';
  throw new MnistTrainError('INVALID_RUN', `${problem} The checkpoint cannot be resumed with that change. ${remedy}`);
}
