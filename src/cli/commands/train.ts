import { join } from 'node:path';
import { startRun } from '../../engine/api/train.js';
import { type SettingTable, setting } from '../../engine/core/settings.js';
import { DATA_SETTINGS } from '../../engine/data/settings.js';
import { ENGINE_SETTINGS, PLACE_SETTINGS, RECIPE_SETTINGS, SIZE_SETTINGS } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-name.js';
import { allFlags, type Command, type Invocation, JSON_FLAG } from '../command.js';
import { peekAtConfig, readConfig } from '../config-file.js';
import { declaredFlags, peekAt } from '../declared-flags.js';
import { FEATURE_FLAGS } from '../features/index.js';
import { flagsToStore } from '../stored-flags.js';
import { pick, supervise } from '../supervise.js';

const flags = {
  'Size of the job': SIZE_SETTINGS,
  Recipe: RECIPE_SETTINGS,
  Data: DATA_SETTINGS,
  'Model, device and output': {
    ...PLACE_SETTINGS,
    json: JSON_FLAG,
    config: setting.path({ help: 'A JSON file of these flags; a flag beats the file', of: 'a JSON file' }),
  },
  ...FEATURE_FLAGS,
};

export const command: Command = {
  flags,
  examples: ['mnist-train --epochs 3 --quick', 'mnist-train --full-dataset --epochs 1 --no-augment --json'],
  run: (invocation) => train({ ...invocation, values: withConfig(invocation.values, flags) }),

  async forLine(args, terminal) {
    const line = peekAt(args);
    const config = line.config === undefined ? {} : peekAtConfig(line.config);
    const sources = [line.plugin ?? config.plugin ?? []]
      .flat()
      .filter((source) => typeof source === 'string' && source !== '');
    if (sources.length === 0) return command;
    // A plugin's file may print as it loads.
    if (line.json || (config.json === true && !args.some((arg) => /^--(no-json|json=false)$/.test(arg))))
      terminal.reserveStdoutForJson();
    const declared = await declaredFlags(sources as string[], command);
    const all = { ...flags, ...declared.flags };
    return {
      ...command,
      flags: all,
      run: (invocation) => train({ ...invocation, values: declared.fold(withConfig(invocation.values, all)) }),
    };
  },
};

function train({ values, terminal }: Invocation): Promise<number> {
  if (values.json) terminal.reserveStdoutForJson();
  const options = { out: join('runs', newRunName()), ...pick(values, ENGINE_SETTINGS) };
  const record = { flags: flagsToStore(values), replacer: terminal.wording.replacer };
  return supervise(values, { options, terminal }, (attached, controls) =>
    startRun({ ...options, ...attached }, { ...controls, command: record }),
  );
}

function withConfig(typed: Record<string, unknown>, all: Record<string, SettingTable>): Record<string, unknown> {
  if (typeof typed.config !== 'string') return typed;
  const { config: _config, ...configurable } = allFlags({ flags: all });
  const { limitTrain, limitValid, ...config } = readConfig(typed.config, configurable);
  return { ...config, ...(!typed.fullDataset && { limitTrain, limitValid }), ...typed };
}
