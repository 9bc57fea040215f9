// Schedulers send SIGUSR1 before a job's time limit. Node answers it by opening its debugger, through which any user of
// the machine could run code as this one. The command loads this file before anything else, so it imports nothing large.
import { createRequire } from 'node:module';

/** Node opens the debugger from another thread, which may still be at work when the listener is added. */
const RECHECK_MILLISECONDS = 250;

const ignore = (): void => undefined;

/** For the rest of the process: without any listener, the signal would end it. */
export function ignoreDebugSignal(): void {
  if (!process.listeners('SIGUSR1').includes(ignore)) process.on('SIGUSR1', ignore);
}

/** Closes a debugger that a signal opened while Node was starting. One that the user asked for stays open. */
export function closeSignalledDebugger(): void {
  const { NODE_OPTIONS = '', VSCODE_INSPECTOR_OPTIONS } = process.env;
  const flags = [...process.execArgv, ...NODE_OPTIONS.split(' ')];
  const isWanted = VSCODE_INSPECTOR_OPTIONS || flags.some((flag) => /^--inspect([-_](brk|wait))?(=|$)/.test(flag));
  if (isWanted || !process.features.inspector) return;
  const inspector: typeof import('node:inspector') = createRequire(import.meta.url)('node:inspector');
  const close = (): void => void (inspector.url() && inspector.close());
  close();
  // The same signal also queues a request on the event loop, which can open it again.
  setImmediate(close);
  setTimeout(close, RECHECK_MILLISECONDS).unref();
}
