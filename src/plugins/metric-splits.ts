import type { Metric } from '../index.js';

export const SPLITS = ['train', 'valid', 'test', 'system'] as const satisfies Metric['split'][];
