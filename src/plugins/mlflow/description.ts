// A run's parameters and tags. MLflow cannot change a parameter, so where and how the run is placed are tags.

import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { type RunInfo, readJsonFile } from '../../index.js';
import { attempt } from '../support.js';

const PLACEMENT_OPTIONS = ['out', 'backend', 'numWorkers', 'gpus', 'profile'];
/** The flags that hold addresses, or that `pluginParams` covers. */
const OMITTED_FLAGS = /^(mlflow|endpoint$|plugin$|pluginOptions$)/;

export function paramsOf(run: RunInfo, extra: object = {}): [string, string][] {
  const { options, model, data } = run;
  const flags = storedFlags(run);
  const all = {
    ...Object.fromEntries(Object.entries(options).filter(([key]) => !PLACEMENT_OPTIONS.includes(key))),
    // Each of these may have been passed in memory.
    model: typeof options.model === 'string' ? options.model : model.name,
    data: typeof options.data === 'string' ? options.data : data.name,
    validData: typeof options.validData === 'string' ? options.validData : undefined,
    ...Object.fromEntries(Object.entries(flags).filter(([key]) => !OMITTED_FLAGS.test(key))),
    ...pluginParams(flags.pluginOptions),
    ...extra,
  };
  return Object.entries(all).flatMap(([key, value]: [string, unknown]) => {
    const text = typeof value === 'object' ? attempt(() => JSON.stringify(value)) : value?.toString();
    return text === undefined ? [] : [[key, text]];
  });
}

export function tagsOf({ backend, devices, workers, model, data, dir }: RunInfo, family?: string): [string, string][] {
  const tags = {
    version: createRequire(import.meta.url)('mnist-train/package.json').version,
    backend,
    devices: devices.map(({ name }) => name).join(', '),
    workers,
    parameters: model.parameters,
    dataHash: data.hash,
    dir,
    family,
  };
  return Object.entries(tags).flatMap(([key, value]) => (value ? [[`mnist-train.${key}`, String(value)]] : []));
}

/** The command's flags for plugins, such as --mixup. run.json has them without their secrets. */
function storedFlags({ dir }: RunInfo): Record<string, unknown> {
  return Object(dir && attempt(() => Object(readJsonFile(join(dir, 'run.json'))).flags));
}

/** Text is left out, because it could be a secret whose name does not say so. */
function pluginParams(byPlugin: unknown): Record<string, unknown> {
  const params = Object.entries(Object(byPlugin)).flatMap(([source, options]) =>
    Object.entries(Object(options))
      .filter(([, value]) => typeof value === 'number' || typeof value === 'boolean')
      .map(([option, value]) => [`${basename(source).replace(/\.[cm]?[jt]s$/, '')}.${option}`, value]),
  );
  return Object.fromEntries(params);
}
