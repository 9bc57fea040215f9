import type { Feature } from '../feature.js';
import { features as checkpoints } from './checkpoints.js';
import { features as rerun } from './rerun.js';
import { features as telemetry } from './telemetry.js';

/** Their plugins run in this order. Those that log metrics come before those that write them. */
export const FEATURES: Feature[] = [...checkpoints, ...telemetry, ...rerun];
