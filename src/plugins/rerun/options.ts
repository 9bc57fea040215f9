import { custom, integer, text } from '../../engine/core/settings.js';
import { type SinkSpec, SPEC_SETTING } from '../loggers/sink-spec.js';

export interface RerunOptions {
  /** Where to record. By default `run.rrd` in the run folder, if there is one. An earlier file is never replaced. */
  file?: string;
  /** Validation images in the gallery. By default 8, or 4 under `quick`. */
  previewSamples?: number;
  /** Chooses the metrics. The pictures and the summaries are logged whatever it says. */
  spec?: SinkSpec;
  /** Also streams the run, to the viewers of a server from `serveRerun`. */
  server?: RerunServer;
}

export interface RerunServerOptions {
  /** By default 127.0.0.1. */
  bind?: string;
  /** By default 9876, or a free port if that is taken. 0 asks for a free one. */
  port?: number;
}

export interface RerunServer {
  /** The bundled viewer. */
  readonly pageUrl: string;
  /** For Rerun's native viewer. */
  readonly streamUrl: string;
  readonly hostedViewerUrl: string;
  /** Ends the viewers' streams, and stops listening. */
  close(): Promise<void>;
}

export const RECORDING_NAME = 'run.rrd';

export const RERUN_OPTIONS = {
  file: custom<string>(
    `Record to this .rrd file (default: ${RECORDING_NAME} in the run folder)`,
    'the path of an .rrd file',
    (path) => typeof path === 'string' && /\.rrd$/i.test(path),
  ),
  previewSamples: integer('Validation images in the gallery (default 8; 4 under --quick)', 0, 100),
  spec: SPEC_SETTING,
  server: custom<RerunServer>(
    'The server to stream to',
    'the awaited result of serveRerun()',
    (server) => typeof server === 'object' && server !== null && 'stream' in server,
  ),
};

export const SERVER_OPTIONS = {
  bind: text("The viewer's address (default 127.0.0.1)", 'an address of this machine'),
  port: integer("The viewer's port (default 9876, or a free one if that is taken)", 0, 65535),
};
