import type { Feature } from '../feature.js';
import { features as checkpoints } from './checkpoints.js';
import { features as rerun } from './rerun.js';
import { features as telemetry } from './telemetry.js';

/** Their plugins run in this order. Those that log metrics come before those that write them. */
export const FEATURES: Feature[] = [...checkpoints, ...telemetry, ...rerun];

/** Their flags, by heading. */
export const FEATURE_FLAGS = Object.fromEntries(FEATURES.map(({ heading, settings }) => [heading, settings]));
