// A collector's address as a user writes it: perhaps with no scheme, and perhaps with a password or a key.
import { isIPv4 } from 'node:net';

/** Stands for the secrets in an address that is stored or shown. */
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

/** Without its user, password and query, and with a mark that it had them. */
export function withoutSecrets(endpoint: string): string {
  const url = parseEndpoint(endpoint);
  if (!/[@?#]/.test(endpoint)) return endpoint;
  // A password with a raw / or # in it hides where the host begins.
  const place = url && !/@/.test(url.pathname + url.hash) ? url.host + url.pathname : '';
  return `${schemeOf(endpoint) ?? ''}${WITHHELD}${place}`;
}

/** The address that is left, if `withoutSecrets` took something from this one. */
export function remainderOf(stored: string): string | undefined {
  return stored.startsWith(`${schemeOf(stored) ?? ''}${WITHHELD}`) ? stored.replace(WITHHELD, '') : undefined;
}
