import { custom, type Setting } from '../../../engine/core/settings.js';
import { isCadence } from '../../../engine/events/cadence.js';
import type { Cadence } from '../../../engine/events/contract.js';

/** A flag for a cadence: `250` is steps, `30s` seconds, and `0` or `off` never. A config file may also give a Cadence. */
export function cadenceFlag(help: string): Setting<unknown> {
  const allowed = 'a number of steps (250), of seconds (30s), or off';
  return custom(help, allowed, (value) => parseCadence(value) !== undefined);
}

/** False for never; undefined if `value` is absent or no cadence. */
export function parseCadence(value: unknown): Cadence | false | undefined {
  if (value === false || value === 'off') return false;
  if (typeof value === 'object') return isCadence(value) ? value : undefined;
  const [, digits, unit] = /^(\d*\.?\d+)(s?)$/.exec(String(value)) ?? [];
  if (Number(digits) === 0) return false;
  const cadence = unit ? { seconds: Number(digits) } : { steps: Number(digits) };
  return isCadence(cadence) ? cadence : undefined;
}
