import type { Feature } from '../feature.js';

/** Their plugins run in this order. */
export const FEATURES: Feature[] = [];
