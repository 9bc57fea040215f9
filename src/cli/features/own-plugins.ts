import { resolve } from 'node:path';
import { ifPossible } from '../../engine/core/errors.js';
import { setting } from '../../engine/core/settings.js';
import { isObject } from '../../engine/core/values.js';
import type { Plugin, RunOutcome } from '../../engine/events/contract.js';
import { defineFeature } from '../feature.js';
import { duration } from '../format.js';
import { guardSecrets, withVariables } from '../secrets.js';
import type { Terminal } from '../terminal.js';

type OptionsByPlugin = Record<string, unknown>;

/** A plugin that took more than this share of the run is named. */
const SLOW_SHARE = 0.1;
/** In a very short run, merely opening a file can pass that share. */
const NOTICEABLE_SECONDS = 0.1;
/** The dashboard's layout and pictures take this long on a slow machine, however short the run. */
const RERUN_SECONDS = 0.5;

const plugin = setting.custom(
  {
    help: 'A .ts or .js file, or a package, that exports a plugin or a factory; repeatable',
    allowed: 'a file or package, or a list of them',
    form: 'texts',
  },
  (value): value is string | string[] => [value].flat().every((source) => typeof source === 'string' && source !== ''),
);

const pluginOptions = setting.custom(
  {
    help: `JSON: each factory's options, under the name given to --plugin. Secrets are not stored; \${env:NAME} reads a variable`,
    allowed: 'a JSON object, as in {"./my-plugin.ts": {"every": 10}}',
  },
  (value): value is OptionsByPlugin | string => asObject(value) !== undefined,
);

export const ownPlugins = defineFeature({
  heading: 'Your own plugins',
  settings: { plugin, pluginOptions },
  async attach(values, { terminal }) {
    const sources = [values.plugin ?? []].flat();
    const given = Object.entries(asObject(values.pluginOptions) ?? {});
    for (const [key] of given.filter(([key]) => !sources.some((source) => isSamePlugin(key, source)))) {
      terminal.warn(`pluginOptions has options for ${key}, which no --plugin loads.`);
    }
    const plugins: Plugin[] = [];
    for (const source of sources) {
      const { loadPlugin } = await import('./load-plugin.js');
      const options = given.find(([key]) => isSamePlugin(key, source))?.[1];
      guardSecrets(source, options, terminal);
      plugins.push(await loadPlugin(source, withVariables(options, terminal)));
    }
    for (const { name } of plugins.filter((plugin) => plugin.onPause && !('pauseEvery' in plugin))) {
      terminal.warn(
        `Plugin "${name}" has no pauseEvery, so its onPause is never called. Add one, as in { steps: 100 }.`,
      );
    }
    return { plugins, report: (outcome) => slowPlugins(outcome, terminal) };
  },
});

export function isSamePlugin(one: string, other: string): boolean {
  return resolve(one) === resolve(other);
}

export function slowPlugins({ pluginSeconds, runSeconds }: RunOutcome, terminal: Pick<Terminal, 'style'>): string[] {
  return pluginSeconds
    .filter(({ seconds }) => seconds > Math.max(SLOW_SHARE * runSeconds, NOTICEABLE_SECONDS))
    .filter(({ name, seconds }) => name !== 'rerun' || seconds > RERUN_SECONDS)
    .map(({ name, seconds }) => {
      const share = Math.round((100 * seconds) / runSeconds);
      return terminal.style('yellow', `Plugin "${name}" took ${share}% of the run (${duration(seconds)})`);
    });
}

/** A config file gives an object, and a flag its JSON. */
export function asObject(value: unknown): OptionsByPlugin | undefined {
  const parsed: unknown = typeof value === 'string' ? ifPossible(() => JSON.parse(value)) : value;
  return isObject(parsed) && !Array.isArray(parsed) ? parsed : undefined;
}
