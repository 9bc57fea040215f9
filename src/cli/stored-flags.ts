// The plugins' flags as run.json keeps them, so that `resume` attaches the same plugins from any working directory.
import { existsSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { MnistTrainError, messageOf } from '../engine/core/errors.js';
import { checkGiven, type SettingTable } from '../engine/core/settings.js';
import { relocate, type StoredFlags } from '../engine/runs/run-record.js';
import { withoutSecrets } from '../plugins/address.js';
import { addressToStore } from '../plugins/mlflow/server.js';
import { PLUGIN_FLAGS } from './plugins.js';
import { withoutSecretOptions, withSecretsGiven } from './secrets.js';
import { pick } from './supervise.js';

const STORED_FLAGS: SettingTable = Object.assign({}, ...Object.values(PLUGIN_FLAGS));

export function flagsToStore(values: Record<string, unknown>): StoredFlags {
  const flags = absoluteFlags(values);
  if (typeof flags.endpoint === 'string') flags.endpoint = withoutSecrets(flags.endpoint);
  if (flags.mlflow) flags.mlflow = addressToStore(flags.mlflow as string | true);
  flags.pluginOptions &&= Object.fromEntries(
    Object.entries(flags.pluginOptions).map(([source, options]) => [source, withoutSecretOptions(options)]),
  );
  return flags;
}

/** The flags of a stored run or sweep, overridden by those given to `resume`. */
export function resumedFlags(stored: Parameters<typeof storedFlags>[0], given: Record<string, unknown>): StoredFlags {
  const flags = storedFlags(stored);
  const { pluginOptions } = absoluteFlags(given);
  const joined = pluginOptions !== undefined && { pluginOptions: withSecretsGiven(flags.pluginOptions, pluginOptions) };
  return { ...flags, ...given, ...joined };
}

export function absoluteFlags(values: Record<string, unknown>): StoredFlags {
  // A source that is not a local file is a package name.
  const locatePlugin = (source: string) => (existsSync(source) || source.startsWith('.') ? resolve(source) : source);
  return mapPaths(pick(values, STORED_FLAGS), resolve, locatePlugin);
}

function mapPaths(flags: StoredFlags, mapPath: (path: string) => string, mapPlugin: typeof mapPath): StoredFlags {
  const mapValue = (key: string, value: unknown): unknown => {
    if (key === 'plugin') return [value].flat().map((source) => mapPlugin(String(source)));
    if (key === 'pluginOptions') {
      const byPlugin = Object.entries(typeof value === 'string' ? JSON.parse(value) : value);
      return Object.fromEntries(byPlugin.map(([source, options]) => [mapPlugin(source), options]));
    }
    return typeof value === 'string' && STORED_FLAGS[key].form === 'path' ? mapPath(value) : value;
  };
  return Object.fromEntries(Object.entries(flags).map(([key, value]) => [key, mapValue(key, value)]));
}

/** The stored flags of a run or a sweep, with each path updated to its current location. */
export function storedFlags(stored: { dir: string; record: { dir: string; flags?: StoredFlags } }): StoredFlags {
  const find = (path: string) => (isAbsolute(path) ? relocate(stored, path) : path);
  try {
    return mapPaths(checkGiven(STORED_FLAGS, stored.record.flags ?? {}), find, find);
  } catch (cause) {
    const message = `Cannot use the flags that are stored in ${stored.dir}. ${messageOf(cause)}`;
    throw new MnistTrainError('INVALID_RUN', message, { cause });
  }
}
