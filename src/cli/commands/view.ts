import { SERVER_SETTINGS } from '../../plugins/rerun/options.js';
import { presentViewer, serveUntil, startViewer } from '../../plugins/rerun/viewer.js';
import type { Command } from '../command.js';
import { flagsOf, optionsOf } from '../plugin-flags.js';
import { watchSignals } from '../signals.js';

export const command: Command = {
  operands: { usage: 'RUN...', min: 1, max: Infinity },
  flags: { Server: flagsOf(SERVER_SETTINGS) },
  examples: ['mnist-train view runs/first', 'mnist-train view runs/first runs/second', 'mnist-train view saved.rrd'],
  async run({ values, operands, terminal }) {
    const { filesOfRuns, readRuns } = await import('../finished-runs.js');
    const messages = await readRuns(operands, (message) => terminal.warn(message));
    const server = await startViewer(optionsOf(SERVER_SETTINGS, values));
    server.status.watch(filesOfRuns(operands));
    const { signal } = watchSignals();
    // These messages have no outlines, so the stream keeps them all, however long the run was.
    for (const { kind, body } of messages.splice(0)) server.stream.publish({ kind, body });
    presentViewer(server, terminal);
    await serveUntil(signal, server, terminal);
    return 0;
  },
};
