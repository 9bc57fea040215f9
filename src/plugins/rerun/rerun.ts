// The light front of the Rerun plugin. The encoder and the server load when they are first used.

import { checkSettings, type JsonValue, type Plugin } from '../../index.js';
import { filtered, MetricFilter } from '../loggers/sink-spec.js';
import type { RerunOptions, RerunServer, RerunServerOptions } from './options.js';
import { RERUN_SETTINGS, SERVER_SETTINGS } from './options.js';
import type { RunLogger, SavedRun } from './run-logger.js';

export interface RerunPlugin extends Plugin {
  /** The file that is being recorded, or was; undefined if there is none, or it could not be written. */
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
  const { ViewerServer } = await import('./server/server.js');
  return ViewerServer.start(options);
}
