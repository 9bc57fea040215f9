// Keeps secrets out of the run folder. `resume` gets them again from a flag or the environment.

import { refuseOption } from '../engine/core/errors.js';
import { isObject } from '../engine/core/values.js';
import type { Terminal } from './terminal.js';

const REFERENCE = /\$\{env:(\w+)\}/g;
/** Matched against an option's name in lower case, with spaces between its words. */
const SECRET_NAME =
  /(token|secret|password|passwd|passphrase|credentials?|authorization|cookie|webhook|(api|access|private)key)\b|\b(auth|pass|pwd|dsn|bearer|jwt)\b|\bkeys?$/;
/** A URL with a password, or with a query parameter that names a secret. */
const SECRET_ADDRESS = /^[\w+]+:\/\/(?:[^/?#]*@|.*[?&][\w-]*(?:key|token|secret|password|sig|signature)=)/i;
/** Replaces a secret in a plugin's stored options. */
const WITHHELD = '<secret, not stored>';

export function namesVariable(text: string): boolean {
  return text.search(REFERENCE) >= 0;
}

/** A plugin's options as a run may store them. */
export function withoutSecretOptions(options: unknown): unknown {
  return mapSecrets(options, () => WITHHELD);
}

/** For comparing options: the same whether a secret is given, withheld, or read from the environment. */
export function withoutSecretValues(options: unknown): unknown {
  return mapLeaves(withoutSecretOptions(options), (leaf) =>
    typeof leaf === 'string' && namesVariable(leaf) ? WITHHELD : leaf,
  );
}

/** Hides a plugin's secrets in messages, and refuses stored options whose secrets were not given again. */
export function guardSecrets(source: string, options: unknown, terminal: Terminal): void {
  const missing: string[][] = [];
  mapSecrets(options, (value, path) =>
    value === WITHHELD ? missing.push(path) : terminal.wording.conceal(String(value), '***'),
  );
  if (missing.length === 0) return;
  const example = JSON.stringify(
    [source, ...missing[0]].reduceRight<unknown>((inner, key) => ({ [key]: inner }), '...'),
  );
  const problem = `The run has not stored the secret options of --plugin ${source}: ${missing.map((path) => path.join('.')).join(', ')}.`;
  refuseOption(`${problem} Give them again, as in --plugin-options '${example}'.`);
}

/**
 * If the stored options have withheld secrets, merges the `given` options into them. Otherwise `given` replaces them.
 */
export function withSecretsGiven(stored: unknown, given: unknown): unknown {
  const lacksSecret = (options: unknown) => JSON.stringify(options)?.includes(WITHHELD);
  const merged = (old: unknown, now: unknown): unknown => {
    if (!isObject(old) || !isObject(now) || (Array.isArray(now) && !lacksSecret(old))) return now;
    const own = Object.entries(now).map(([key, value]) => [key, merged(old[key], value)]);
    return Object.assign(structuredClone(old), Object.fromEntries(own));
  };
  return lacksSecret(stored) ? merged(stored, given) : given;
}

/** Applies `map` to each secret. A string that references an environment variable is not itself a secret. */
function mapSecrets(options: unknown, map: (secret: string | number, path: string[]) => unknown): unknown {
  const wordsOf = (name: string) =>
    name
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replace(/[\W_]+/g, ' ')
      .toLowerCase();
  return mapLeaves(options, (value, path) => {
    if ((typeof value !== 'string' && typeof value !== 'number') || value === '' || namesVariable(String(value)))
      return value;
    const isSecret =
      value === WITHHELD || SECRET_ADDRESS.test(String(value)) || path.some((name) => SECRET_NAME.test(wordsOf(name)));
    return isSecret ? map(value, path) : value;
  });
}

/** A plugin's options, with each `${env:NAME}` substituted. Messages then show the reference instead of the value. */
export function withVariables(options: unknown, terminal: Terminal): unknown {
  const lookUp = (reference: string, name: string): string => {
    const value = process.env[name];
    if (value === undefined) refuseOption(`A plugin's options name the variable ${name}, which is not set. Set it.`);
    terminal.wording.conceal(value, reference);
    return value;
  };
  return mapLeaves(options, (leaf) => (typeof leaf === 'string' ? leaf.replace(REFERENCE, lookUp) : leaf));
}

function mapLeaves(value: unknown, map: (leaf: unknown, path: string[]) => unknown, path: string[] = []): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, map, [...path, String(index)]));
  if (!isObject(value)) return map(value, path);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, map, [...path, key])]));
}
