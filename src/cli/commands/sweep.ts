import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { refuseOption } from '../../engine/core/errors.js';
import type { Starters } from '../../engine/distributed/process-group.js';
import { planTrials, type Variation } from '../../engine/experiments/plan-trials.js';
import { startSweep, TRIALS_SETTING } from '../../engine/experiments/sweep.js';
import { ENGINE_SETTINGS, RECIPE_SETTINGS } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-files.js';
import { allFlags } from '../command.js';
import { superviseSweep } from '../experiments/supervise-sweep.js';
import { VARY, variationsOf } from '../experiments/variations.js';
import { flagOf } from '../flags.js';
import type { DeclaredFlags } from '../own-plugins.js';
import { RESULT_CHANGING_FLAGS } from '../plugins.js';
import { withoutSecretOptions } from '../secrets.js';
import { flagsToStore } from '../stored-flags.js';
import { TRAINING_FLAGS, trainingCommand } from '../training-command.js';

/** Each of these uses one file or one port, which trials cannot share. */
const FOR_ONE_RUN: Record<string, string> = {
  csvFile: "--csv writes into each trial's folder",
  tensorboardDir: "--tensorboard writes into each trial's folder",
  jsonlFile: "each trial's folder has its metrics.jsonl",
  recordTo: "each trial's folder has its run.rrd",
  recordTraining: 'it is not available: train a single run to use it',
  viewer: 'the view command shows a sweep',
};

export const command = trainingCommand(
  {
    flags: { Sweep: { vary: VARY, trials: TRIALS_SETTING }, ...TRAINING_FLAGS },
    examples: [
      'mnist-train sweep --quick --vary learning-rate=0.003,0.01 --vary seed=1,2,3 --out runs/rates',
      'mnist-train sweep --vary learning-rate=log:1e-4..1e-1 --trials 20',
    ],
  },
  async (invocation, declared) => {
    const { values, terminal } = invocation;
    for (const [key, instead] of Object.entries(FOR_ONE_RUN)) {
      if (values[key]) refuseOption(`${flagOf(key)} is for one run. In a sweep, ${instead}.`);
    }
    const table = { ...ENGINE_SETTINGS, ...RESULT_CHANGING_FLAGS, ...allFlags(declared) };
    const vary = variationsOf(values.vary as string[] | undefined, { ...allFlags(command), ...table });
    const fixed = Object.keys(vary).find((key) => !Object.hasOwn(table, key));
    if (fixed) refuseOption(`${flagOf(fixed)} cannot be varied. Give it one value, for all trials.`);
    refuseSecrets(vary, declared);
    const {
      seed = RECIPE_SETTINGS.seed.default,
      trials: count,
      out: dir = join('runs', newRunName()),
    } = values as { seed?: number; trials?: number; out?: string };
    const trials = planTrials(vary, { count, seed, table, spell: flagOf });
    const flags = flagsToStore(declared.fold(values));
    const lead = (starters?: Starters) =>
      superviseSweep({ values, trials, dir, fold: declared.fold, terminal }, (sweep) =>
        startSweep({ ...sweep, processes: starters?.apart }, flags),
      );
    return values.distributed ? (await import('../distributed.js')).runDistributed(invocation, {}, lead) : lead();
  },
);

/** A varied value is stored in sweep.json, and is shown in tables and reports. */
function refuseSecrets(vary: Record<string, Variation>, { fold }: DeclaredFlags): void {
  for (const [key, variation] of Object.entries(vary)) {
    const texts = Array.isArray(variation) ? variation.filter((value) => typeof value === 'string') : [];
    const options = texts.flatMap((text) => Object.values(Object(fold({ [key]: text }).pluginOptions)));
    if (options.every((given) => isDeepStrictEqual(given, withoutSecretOptions(given)))) continue;
    const example = `--vary '${flagOf(key).slice(2)}=\${env:FIRST},\${env:SECOND}'`;
    refuseOption(
      `${flagOf(key)} holds a secret, and a sweep stores and prints what it varies. Name environment variables instead, as in ${example}.`,
    );
  }
}
