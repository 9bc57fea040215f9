import { createRequire } from 'node:module';
import { join } from 'node:path';
import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';

const SETTINGS = {
  alpha: setting.real({
    help: 'Train on blends of two samples, in shares drawn from Beta(alpha, alpha), such as 0.2',
    above: 0,
    max: 100,
    required: true,
    flag: 'mixup',
  }),
};

/** Mixup (Zhang and others, 2018). The workers do the blending. */
export function mixup(options: Given<typeof SETTINGS>): Plugin {
  const { alpha } = checkSettings('mixup', SETTINGS, options);
  const manifest = createRequire(import.meta.url).resolve('mnist-train/package.json');
  return {
    name: 'mixup',
    worker: { module: join(manifest, '../dist/plugins/recipe/mixup-worker.js'), options: { alpha } },
  };
}

export const mixupDefinition = pluginDefinition({ settings: SETTINGS, enabledBy: ['alpha'], create: mixup });
