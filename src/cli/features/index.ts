import type { Feature } from '../feature.js';
import { features as checkpoints } from './checkpoints.js';
import { device } from './device.js';
import { loggers } from './loggers.js';
import { ownPlugins } from './own-plugins.js';
import { features as rerun } from './rerun.js';

/** Their plugins run in this order. Those that log metrics come before those that write them. */
export const FEATURES: Feature[] = [...checkpoints, ownPlugins, device, loggers, ...rerun];

/** Their flags, by heading. */
export const FEATURE_FLAGS = Object.fromEntries(FEATURES.map(({ heading, settings }) => [heading, settings]));
