import type { SettingTable } from '../../engine/core/settings.js';
import type { Feature } from '../feature.js';
import { saving, stopping } from './checkpoints.js';
import { device } from './device.js';
import { loggers } from './loggers.js';
import { ownPlugins } from './own-plugins.js';
import { rerunFeature } from './rerun.js';
import { weights } from './weights.js';

/** Their plugins run in this order. Those that log metrics come before those that write them. */
export const FEATURES: Feature[] = [saving, stopping, ownPlugins, weights, device, loggers, rerunFeature];

/** Their flags, by heading. */
export const FEATURE_FLAGS = Object.fromEntries(FEATURES.map(({ heading, settings }) => [heading, settings]));

/** Those that can change what a run learns, and so are worth varying and comparing. */
export const DECISIVE_SETTINGS: SettingTable = {
  ...stopping.settings,
  ema: weights.settings.ema,
  emaEvery: weights.settings.emaEvery,
};
