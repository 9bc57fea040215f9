// Serves Rerun's viewer from a command, for a live run or for finished ones.

import { once } from 'node:events';
import type { CommandContext } from '../../index.js';
import type { RerunServerOptions } from './options.js';
import type { ViewerServer } from './server/server.js';

type Output = Pick<CommandContext, 'print' | 'warn'>;

export async function startViewer(options: RerunServerOptions): Promise<ViewerServer> {
  const { ViewerServer } = await import('./server/server.js');
  return ViewerServer.start(options);
}

/** Prints the server's addresses, and opens its page where there is a display. */
export function presentViewer(server: ViewerServer, output: Output): void {
  output.print(`Viewer         ${server.pageUrl}`);
  output.print(`Stream         ${server.streamUrl}`);
  output.print(`Hosted viewer  ${server.hostedViewerUrl}`);
  if (server.exposed) output.warn('The viewer has no password: anyone who can reach this port can see the run.');
  if (hasDisplay()) void openBrowser(server.pageUrl, output);
}

/** The run is over, so each viewer's stream ends once it has received everything. */
export async function serveUntil(signal: AbortSignal, server: ViewerServer, output: Output): Promise<void> {
  server.stream.end();
  output.print(`\nServing ${server.pageUrl} until you press Ctrl-C.`);
  if (!signal.aborted) await once(signal, 'abort');
  await server.close();
}

function hasDisplay(): boolean {
  const { BROWSER, CI, DISPLAY, SSH_CONNECTION, WAYLAND_DISPLAY, WSL_DISTRO_NAME } = process.env;
  if (CI || BROWSER === 'none') return false;
  if (process.platform === 'darwin' || process.platform === 'win32') return !SSH_CONNECTION;
  return Boolean(DISPLAY || WAYLAND_DISPLAY || WSL_DISTRO_NAME);
}

async function openBrowser(url: string, output: Output): Promise<void> {
  const complain = () => output.warn(`No browser could be started. Open ${url} in a browser.`);
  try {
    const { default: open } = await import('open');
    (await open(url)).once('error', complain);
  } catch {
    complain();
  }
}
