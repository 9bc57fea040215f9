// A server's address as a user gives it: it may lack a scheme, and may contain a password or a key.

import { isIPv4 } from 'node:net';

/** Replaces the secrets in an address that is stored or shown. */
const WITHHELD = '***@';

export function schemeOf(endpoint: string): string | undefined {
  return /^\w+:\/\//.exec(endpoint)?.[0];
}

export function parseEndpoint(endpoint: string, defaultScheme = 'http://'): URL | undefined {
  const address = schemeOf(endpoint) ? endpoint : defaultScheme + endpoint;
  return URL.canParse(address) ? new URL(address) : undefined;
}

export function isLocal({ hostname }: URL): boolean {
  return isIPv4(hostname) ? /^(127\.|0\.0\.0\.0$)/.test(hostname) : /^((.+\.)?localhost|\[::1?\])$/.test(hostname);
}

export function hasSecrets({ username, password, search, hash }: URL): boolean {
  return Boolean(username || password || search || hash);
}

/** Removes the user, password and query, and marks that they were removed. */
export function withoutSecrets(endpoint: string): string {
  const url = parseEndpoint(endpoint);
  if (!/[@?#]/.test(endpoint)) return endpoint;
  // If a password contains an unescaped / or #, there is no telling where the host begins.
  const place = url && !/@/.test(url.pathname + url.hash) ? url.host + url.pathname : '';
  return `${schemeOf(endpoint) ?? ''}${WITHHELD}${place}`;
}

/** The address without the marker, if `withoutSecrets` removed something from it. */
export function remainderOf(stored: string): string | undefined {
  return stored.startsWith(`${schemeOf(stored) ?? ''}${WITHHELD}`) ? stored.replace(WITHHELD, '') : undefined;
}
