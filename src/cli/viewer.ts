// Serving Rerun's viewer from a command: for a live run, and for finished ones.
import { once } from 'node:events';
import { SERVER_SETTINGS } from '../plugins/rerun/options.js';
import type { ViewerServer } from '../plugins/rerun/server/server.js';
import { flagsOf, optionsOf } from './plugin-flags.js';
import type { Terminal } from './terminal.js';

export const ADDRESS_SETTINGS = flagsOf(SERVER_SETTINGS);

export async function startViewer(values: Record<string, unknown>): Promise<ViewerServer> {
  const { ViewerServer } = await import('../plugins/rerun/server/server.js');
  return ViewerServer.start(optionsOf(SERVER_SETTINGS, values));
}

/** Prints the server's addresses, and opens its page where there is a display. */
export function presentViewer(server: ViewerServer, terminal: Terminal): void {
  terminal.print(`Viewer         ${terminal.style('cyan', server.pageUrl)}`);
  terminal.print(`Stream         ${server.streamUrl}`);
  terminal.print(`Hosted viewer  ${server.hostedViewerUrl}`);
  if (server.exposed) terminal.warn('The viewer has no password: whoever can reach this port can see the run.');
  if (hasDisplay()) void openBrowser(server.pageUrl, terminal);
}

/** The run is over, so each viewer's stream ends once it has had all of it. */
export async function serveUntil(signal: AbortSignal, server: ViewerServer, terminal: Terminal): Promise<void> {
  server.stream.end();
  terminal.print(`\nServing ${terminal.style('cyan', server.pageUrl)} until you press Ctrl-C.`);
  if (!signal.aborted) await once(signal, 'abort');
  await server.close();
}

function hasDisplay(): boolean {
  const { BROWSER, CI, DISPLAY, SSH_CONNECTION, WAYLAND_DISPLAY, WSL_DISTRO_NAME } = process.env;
  if (CI || BROWSER === 'none') return false;
  if (process.platform === 'darwin' || process.platform === 'win32') return !SSH_CONNECTION;
  return Boolean(DISPLAY || WAYLAND_DISPLAY || WSL_DISTRO_NAME);
}

async function openBrowser(url: string, terminal: Terminal): Promise<void> {
  const complain = () => terminal.warn(`No browser could be started. Open ${url} yourself.`);
  try {
    const { default: open } = await import('open');
    (await open(url)).once('error', complain);
  } catch {
    complain();
  }
}
