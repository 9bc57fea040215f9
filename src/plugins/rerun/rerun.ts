// The Rerun plugin's entry point. The encoder and the server are imported lazily.

import { join } from 'node:path';
import { checkSettings, type JsonValue, MnistTrainError, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { holdsData, takenMessage } from '../loggers/run-log.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec } from '../loggers/sink-spec.js';
import type { RerunOptions, RerunServer, RerunServerOptions } from './options.js';
import { RECORDING_NAME, RERUN_SETTINGS, SERVER_SETTINGS } from './options.js';
import type { RunLogger, SavedRun } from './run-logger.js';
import { presentViewer, serveUntil, startViewer } from './viewer.js';

export interface RerunPlugin extends Plugin {
  /** The path of the recording; undefined if there is none, or it could not be written. */
  readonly file: string | undefined;
}

/** Logs a run to Rerun: to an .rrd file, to a live server, or to both. */
export function rerun(options: RerunOptions = {}): RerunPlugin {
  checkSettings('rerun', RERUN_SETTINGS, options);
  let logger: RunLogger | undefined;
  let saved: SavedRun | undefined;
  const plugin = filtered(new MetricFilter(options.spec, 'rerun'), {
    name: 'rerun',
    async onRunStart(_run, context) {
      const { RunLogger } = await import('./run-logger.js');
      logger = await RunLogger.start(options, context, saved);
      saved = undefined;
    },
    onStep: (event) => logger?.step(event),
    onEvalBatch: (event) => logger?.evalBatch(event),
    onMetric: (metric) => logger?.metric(metric),
    onArtifact: (artifact) => logger?.artifact(artifact),
    onSplitEnd: (event) => logger?.splitEnd(event),
    flush: () => logger?.flush(),
    saveState: () => (logger?.save() ?? null) as JsonValue,
    loadState(state) {
      saved = (state ?? undefined) as SavedRun | undefined;
    },
    async onRunEnd(outcome) {
      await logger?.showSavedModel(outcome).finally(() => logger?.end(outcome));
    },
  });
  return {
    ...plugin,
    get file() {
      return logger?.file;
    },
  };
}

/** Starts a server for the bundled viewer and Rerun's live stream. Give it to `rerun`, and close it when done. */
export async function serveRerun(options: RerunServerOptions = {}): Promise<RerunServer> {
  checkSettings('serveRerun', SERVER_SETTINGS, options);
  return startViewer(options);
}

export const rerunDefinition = pluginDefinition({
  settings: {
    rerun: setting.toggle({
      help: 'Log to Rerun. --no-rerun turns off both the recording and the viewer',
      default: true,
    }),
    viewer: setting.toggle({ help: 'Show the run live in a browser, and keep serving it until Ctrl-C' }),
    rerunSpec: {
      ...METRICS_SPEC,
      help: 'A JSON file that chooses the metrics for Rerun, in the format of --metrics-spec',
    },
    file: RERUN_SETTINGS.file,
    previewSamples: RERUN_SETTINGS.previewSamples,
    ...SERVER_SETTINGS,
  },
  enabledBy: ['rerun'],
  async create({ viewer, rerunSpec, file, previewSamples, bind, port }, command) {
    if (viewer === undefined && (bind ?? port) !== undefined)
      command.warn('No server starts without --viewer, so --rerun-bind and --rerun-port have no effect.');
    if (file && holdsData(file) && !command.isResuming)
      throw new MnistTrainError('INVALID_OPTION', `Cannot use --record-to: ${takenMessage(file)}`);
    const spec = readSinkSpec(rerunSpec, '--rerun-spec');
    const server = viewer ? await startViewer({ bind, port }) : undefined;
    if (server) command.keepAlive((signal) => serveUntil(signal, server, command));
    // The encoder loads while the main thread would otherwise wait for the workers to start.
    void import('./run-logger.js');
    const plugin = rerun({ file, previewSamples, spec, server });
    return {
      ...plugin,
      onRunStart(run, context) {
        // Wait until the run starts, so that a run with invalid options opens no browser.
        if (server) presentViewer(server, command);
        return plugin.onRunStart?.(run, context);
      },
      async onRunEnd(outcome, context) {
        await plugin.onRunEnd?.(outcome, context);
        const { dir } = context.run;
        if (plugin.file !== undefined) server?.status.watch([plugin.file]);
        if (plugin.file === undefined || outcome.steps === 0) return;
        const path = dir !== undefined && plugin.file === join(dir, RECORDING_NAME) ? dir : plugin.file;
        command.suggest('See the dashboard', ['mnist-train', 'view', { path }]);
      },
    };
  },
});
