import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { checkSettings, type Given, setting } from '../core/settings.js';
import { isObject } from '../core/values.js';
import type { Plugin } from '../events/contract.js';
import { ENGINE_SETTINGS, type EngineOptions, RECIPE_SETTINGS } from '../recipe/options.js';
import { SESSION_SETTINGS } from '../training/session.js';
import { MAX_TRIALS, planTrials, type Variation } from './plan-trials.js';
import type { Ranking, Settings } from './ranking.js';
import { type Sweep, TrialRunner } from './run-trials.js';
import { claimSweepFolder, mapEnginePaths } from './sweep-folder.js';

export const TRIALS_SETTING = setting.integer({
  help: 'Sample this many trials at random, using the seed',
  min: 1,
  max: MAX_TRIALS,
  otherwise: 'the whole grid',
});

const SWEEP_SETTINGS = {
  vary: setting.custom(
    { help: 'The values to try for each option', allowed: 'an object, as in { seed: [1, 2, 3] }', required: true },
    (vary): vary is { [Option in keyof EngineOptions]?: readonly EngineOptions[Option][] | string } =>
      isObject(vary) && !Array.isArray(vary) && Object.keys(vary).length > 0,
  ),
  trials: TRIALS_SETTING,
  plugins: setting.custom(
    {
      help: "Creates a trial's plugins",
      allowed: "a function that returns a trial's plugins, since each needs its own",
    },
    (make): make is (settings: Settings) => readonly Plugin[] => typeof make === 'function',
  ),
  signal: SESSION_SETTINGS.signal,
  distributed: SESSION_SETTINGS.distributed,
};

export interface SweepOptions extends EngineOptions, Given<typeof SWEEP_SETTINGS> {}

export async function sweep(given: SweepOptions): Promise<Ranking> {
  checkSettings('sweep', { ...ENGINE_SETTINGS, ...SWEEP_SETTINGS }, given);
  const { vary, trials: count, plugins, signal, distributed, out, ...options } = given;
  const seed = options.seed ?? RECIPE_SETTINGS.seed.default;
  const trials = planTrials(vary as Record<string, Variation>, { count, seed, table: ENGINE_SETTINGS, spell: String });
  const createPlugins = async (settings: Settings) => ({ plugins: plugins?.({ ...settings }) ?? [] });
  const planned = { options, trials, dir: out, signal, createPlugins };
  if (!distributed) return startSweep(planned);
  const { distribute } = await import('../distributed/process-group.js');
  return distribute({ ...options, ...(await createPlugins(trials[0])), signal }, ({ apart: processes }) =>
    startSweep({ ...planned, processes }),
  );
}

/**
 * `flags` are the command's flags, stored for `resume`. If the folder holds the same sweep, that sweep is continued.
 */
export async function startSweep(given: Sweep, flags: Settings = {}): Promise<Ranking> {
  const dir = given.dir && resolve(given.dir);
  const trials = given.trials.map((settings) =>
    mapEnginePaths(settings, (path) => (existsSync(path) ? resolve(path) : path)),
  );
  const runner = new TrialRunner({ ...given, dir, trials });
  await runner.check();
  if (dir !== undefined) claimSweepFolder(dir, { options: { ...given.options }, flags, trials });
  // Stored scores are returned only for the data and the model that this call gives.
  if (runner.isFinished()) await runner.checkStoredTrials();
  return runner.run();
}
