import { type Given, setting } from '../../index.js';
import { SPEC_SETTING } from '../loggers/sink-spec.js';

export interface RerunOptions extends Given<typeof RERUN_SETTINGS> {}
export interface RerunServerOptions extends Given<typeof SERVER_SETTINGS> {}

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
export const USUAL_PORT = 9876;

export const RERUN_SETTINGS = {
  file: setting.path({
    help: 'Record to this .rrd file. An existing file is never overwritten',
    of: 'an .rrd file',
    matching: /\.rrd$/i,
    otherwise: `${RECORDING_NAME} in the run folder`,
    flag: 'recordTo',
  }),
  previewSamples: setting.integer({
    help: 'Validation images in the gallery',
    min: 0,
    max: 100,
    otherwise: '8, or 4 in a quick run',
  }),
  spec: { ...SPEC_SETTING, help: 'Chooses the metrics. Images and summaries are always logged' },
  server: setting.custom(
    { help: 'Also streams the run to the viewers of this server', allowed: 'the awaited result of serveRerun()' },
    (server): server is RerunServer => typeof server === 'object' && server !== null && 'stream' in server,
  ),
};

export const SERVER_SETTINGS = {
  bind: setting.text({
    help: "The viewer's address",
    allowed: 'an address of this machine',
    default: '127.0.0.1',
    flag: 'rerunBind',
  }),
  port: setting.integer({
    help: "The viewer's port; 0 for a free one",
    min: 0,
    max: 65535,
    otherwise: `${USUAL_PORT}, or a free one if that is taken`,
    flag: 'rerunPort',
  }),
};
