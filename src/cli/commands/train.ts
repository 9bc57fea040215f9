import { join } from 'node:path';
import { startRun } from '../../engine/api/train.js';
import { setting } from '../../engine/core/settings.js';
import { DATA_SETTINGS } from '../../engine/data/settings.js';
import { ENGINE_SETTINGS, PLACE_SETTINGS, RECIPE_SETTINGS, SIZE_SETTINGS } from '../../engine/recipe/options.js';
import { newRunName } from '../../engine/runs/run-name.js';
import { allFlags, type Command, JSON_FLAG } from '../command.js';
import { readConfig } from '../config-file.js';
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
  run({ values: typed, terminal }) {
    const values = withConfig(typed);
    if (values.json) terminal.reserveStdoutForJson();
    const options = { out: join('runs', newRunName()), ...pick(values, ENGINE_SETTINGS) };
    const command = { flags: flagsToStore(values), replacer: terminal.wording.replacer };
    return supervise(values, { options, terminal }, ({ plugins, signal, onWarning }) =>
      startRun({ ...options, plugins, signal }, { onWarning, command }),
    );
  },
};

function withConfig(typed: Record<string, unknown>): Record<string, unknown> {
  if (typeof typed.config !== 'string') return typed;
  const { config: _config, ...configurable } = allFlags({ flags });
  const { limitTrain, limitValid, ...config } = readConfig(typed.config, configurable);
  return { ...config, ...(!typed.fullDataset && { limitTrain, limitValid }), ...typed };
}
