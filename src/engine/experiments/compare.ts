import { existsSync } from 'node:fs';
import { MnistTrainError, messageOf } from '../core/errors.js';
import { AUGMENTATION } from '../recipe/augmentation.js';
import { findRuns } from '../runs/run-files.js';
import { type RunRecord, readRun, type StoredRun } from '../runs/run-record.js';
import { type Ranking, ranking, type Settings, type Trial } from './ranking.js';
import { variedIn } from './sweep-folder.js';

/** These options do not affect the result, or only repeat other settings. */
const IGNORED_SETTINGS = ['out', 'quick', 'gpus', 'profile'];
/** The engine's own plugins, and the built-in ones that never change a result. */
const OBSERVERS =
  /^(metricsLog|sweep|otherProcesses|checkpoints|rerun|recorder|watch|lossTrace|openTelemetry|mlflow|gpuSampler|memory(Cap|Cleanup)|(csv|jsonLines|tensorBoard|memory)Logger)$/;

export const SCORED_ON_OTHER_DATA = 'The runs were scored on different data, so their scores are not comparable';

/** `flags` lists the command's flags that are worth comparing. */
export function compareRuns(paths: readonly string[], flags: readonly string[]): Ranking {
  const warnings: string[] = [];
  const folders = paths.flatMap((path) => {
    const found = findRuns(path);
    if (found.length > 0 || path.endsWith('run.json')) return found.length > 0 ? found : [path];
    const problem = existsSync(path) ? 'holds no runs' : 'does not exist';
    throw new MnistTrainError('INVALID_RUN', `${path} ${problem}. Give run folders, or folders of them.`);
  });
  const runs = [...new Set(folders)].flatMap((folder) => {
    try {
      const run = readRun(folder);
      trialOf(run);
      return [run];
    } catch (error) {
      warnings.push(`The run in ${folder} is left out. ${messageOf(error)}`);
      return [];
    }
  });
  if (runs.length === 0) throw new MnistTrainError('INVALID_RUN', `There is no run to compare. ${warnings[0]}`);
  const settings = differingSettings(runs, flags);
  return ranking(
    runs.map((run, index) => trialOf(run, settings[index])),
    [...warnings, ...otherData(runs)],
  );
}

/** For each run, the settings that differ among the runs. A setting that a run does not have is null. */
export function differingSettings(runs: readonly StoredRun[], flags: readonly string[]): Settings[] {
  const pluginOptions = [...new Set(runs.map(({ record }) => JSON.stringify(record.flags?.pluginOptions)))];
  const varied = variedIn(runs.map(({ dir }) => dir));
  const all = runs.map(({ record }, index): Settings => {
    const given = varied ? undefined : record.flags?.pluginOptions;
    return {
      ...varied?.[index],
      ...AUGMENTATION,
      ...record.options,
      model: record.options.model ?? record.model.name,
      backend: record.backend,
      numWorkers: record.workers,
      ...Object.fromEntries(flags.map((flag) => [flag, record.flags?.[flag]])),
      plugin: pluginsOf(record),
      // Plugin options may contain secrets, so they are only numbered.
      pluginOptions: given && `set ${pluginOptions.filter(Boolean).indexOf(JSON.stringify(given)) + 1}`,
    };
  });
  const differs = (key: string) => new Set(all.map((settings) => JSON.stringify(settings[key] ?? null))).size > 1;
  const keys = [...new Set(all.flatMap(Object.keys))].filter((key) => !IGNORED_SETTINGS.includes(key) && differs(key));
  return all.map((settings) => Object.fromEntries(keys.map((key) => [key, settings[key] ?? null])));
}

/** The command stores each --plugin. A run of the library has only its plugins' names, once it has ended. */
function pluginsOf({ flags, outcome }: RunRecord): unknown[] | undefined {
  const names = [outcome.pluginSeconds ?? []].flat().map((plugin) => String(Object(plugin).name));
  const plugins = flags ? [flags.plugin ?? []].flat() : names.filter((name) => !OBSERVERS.test(name));
  return plugins.length > 0 ? plugins : undefined;
}

export function trialOf({ dir, record }: StoredRun, settings: Settings = {}): Trial {
  const { modelSaved: _modelSaved, warnings: _warnings, ...outcome } = record.outcome;
  const {
    backend,
    workers,
    data: { samples, validatesOnTest },
  } = record;
  const figures = {
    validLoss: null,
    validAccuracy: null,
    testLoss: null,
    testAccuracy: null,
    epochs: 0,
    steps: 0,
    trainSeconds: 0,
    imagesPerSecond: 0,
  };
  const wrong = Object.keys(figures).find((key) => typeof (outcome[key] ?? 0) !== 'number');
  if (wrong)
    throw new Error(`In its run.json, outcome.${wrong} is not a number. Fix the file, or restore it from a copy.`);
  const sizes = { trainSamples: samples.train, validSamples: samples.valid, testSamples: samples.test };
  return {
    settings,
    backend,
    device: '',
    workers,
    ...sizes,
    ...(validatesOnTest === true && { validatesOnTest }),
    ...figures,
    summary: [],
    pluginSeconds: [],
    ...outcome,
    runDir: dir,
  } as Trial;
}

function otherData(runs: readonly StoredRun[]): string[] {
  const examples = new Map(
    runs.toReversed().map((run) => {
      const { hash, samples, validatesOnTest } = run.record.data;
      return [JSON.stringify([hash, samples.valid, Boolean(validatesOnTest)]), run];
    }),
  );
  if (examples.size === 1) return [];
  const described = [...examples.values()]
    .slice(0, 3)
    .map(
      ({ dir, record: { data } }) =>
        `${dir} on ${data.samples.valid} ${data.validatesOnTest ? 'test' : 'validation'} samples of ${data.name}`,
    );
  if (examples.size > described.length)
    described.push(`and others on ${examples.size - described.length} more sets of samples`);
  return [`${SCORED_ON_OTHER_DATA}: ${described.join('; ')}.`];
}
