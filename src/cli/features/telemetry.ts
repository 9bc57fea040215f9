import type { Feature } from '../feature.js';
import { device } from './telemetry/device.js';
import { loggers } from './telemetry/loggers.js';
import { ownPlugins } from './telemetry/own-plugins.js';

export const features: Feature[] = [ownPlugins, device, loggers];
