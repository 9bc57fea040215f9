// What a run needs and its folder must not hold. `resume` takes it again from a flag or the environment.
import { refuseOption } from '../engine/core/errors.js';
import { isObject } from '../engine/core/settings.js';
import { otlpVariable } from '../plugins/open-telemetry/destination.js';
import { parseEndpoint, remainderOf } from '../plugins/open-telemetry/endpoint.js';
import type { Terminal } from './terminal.js';

const REFERENCE = /\$\{env:(\w+)\}/g;

export function namesVariable(text: string): boolean {
  return text.search(REFERENCE) >= 0;
}

/** A plugin's options, with each `${env:NAME}` in their texts filled in. Messages then show the name for the value. */
export function withVariables(options: unknown, terminal: Terminal): unknown {
  if (Array.isArray(options)) return options.map((item) => withVariables(item, terminal));
  if (isObject(options)) {
    return Object.fromEntries(Object.entries(options).map(([key, value]) => [key, withVariables(value, terminal)]));
  }
  if (typeof options !== 'string') return options;
  return options.replace(REFERENCE, (reference, name: string) => {
    const value = process.env[name];
    if (value === undefined) refuseOption(`A plugin's options name the variable ${name}, which is not set. Set it.`);
    terminal.wording.conceal(value, reference);
    return value;
  });
}

/** The `endpoint` to give the plugin. Undefined leaves it to the OTEL_* variables, which name the same collector. */
export function usableEndpoint(stored: string | undefined, terminal: Terminal): string | undefined {
  const remainder = stored === undefined ? undefined : remainderOf(stored);
  if (remainder === undefined) return stored;
  const variable = otlpVariable('ENDPOINT', process.env);
  if (variable && parseEndpoint(variable)?.host === parseEndpoint(remainder)?.host) return undefined;
  terminal.warn(
    `The password or key in the run's --endpoint was not stored, so metrics go to ${remainder} without it. ` +
      'Give --endpoint again, or set OTEL_EXPORTER_OTLP_ENDPOINT.',
  );
  return remainder;
}
