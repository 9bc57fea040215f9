import { toggle } from '../engine/core/settings.js';

export const JSON_FLAG = toggle('Print the result as one JSON object, and all else to stderr');
