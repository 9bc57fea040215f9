// Who may read from the server.
import { isIP } from 'node:net';
import { hostname } from 'node:os';

/** rerun.io/viewer shows the application that app.rerun.io serves. */
const HOSTED_VIEWER_ORIGINS = ['https://rerun.io', 'https://app.rerun.io'];
const HOST_HEADER = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/i;

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}

/**
 * A web page can point a name of its own at this machine, so only this machine's names are answered.
 * The port is not compared, because a forwarded port has another number.
 */
export function isOwnHost(header: string, bind: string): boolean {
  const [, ipv6, name] = HOST_HEADER.exec(header) ?? [];
  const host = (ipv6 ?? name ?? '').toLowerCase();
  if (isLoopback(host) || host === bind.toLowerCase()) return true;
  return !isLoopback(bind) && (isIP(host) !== 0 || host === hostname().toLowerCase());
}

export function isHostedViewer(origin: string): boolean {
  return HOSTED_VIEWER_ORIGINS.includes(origin);
}
