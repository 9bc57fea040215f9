import type { Feature } from '../feature.js';

export const features: Feature[] = [];
