import { join } from 'node:path';
import type { Plugin } from '../../engine/contract.js';
import { toggle } from '../../engine/settings.js';
import { RECORDING_NAME, RERUN_OPTIONS } from '../../plugins/rerun/options.js';
import { rerun } from '../../plugins/rerun/rerun.js';
import { defineFeature, type Feature } from '../feature.js';
import { commandLine, shortPath } from '../format.js';
import { ADDRESS_SETTINGS, presentViewer, serveUntil, startViewer } from '../viewer.js';

const rerunFeature = defineFeature({
  heading: 'Rerun',
  settings: {
    viewer: toggle('Show the run live in a browser, and keep serving it until Ctrl-C'),
    rerun: toggle('Log to Rerun (default); --no-rerun turns the recording and the viewer off'),
    recordTo: RERUN_OPTIONS.file,
    previewSamples: RERUN_OPTIONS.previewSamples,
    ...ADDRESS_SETTINGS,
  },

  async attach(values, { terminal }) {
    const { viewer, recordTo, previewSamples, rerunBind, rerunPort } = values;
    if (values.rerun === false) {
      if (viewer || recordTo) terminal.warn(`--no-rerun also turns off ${viewer ? '--viewer' : '--record-to'}.`);
      return {};
    }
    if (viewer === undefined && (rerunBind ?? rerunPort) !== undefined) {
      terminal.warn('No server starts without --viewer, so --rerun-bind and --rerun-port have no effect.');
    }
    const server = viewer ? await startViewer(values) : undefined;
    // The encoder loads while the main thread would otherwise wait for the workers to start.
    void import('../../plugins/rerun/run-logger.js');
    const recorder = rerun({ file: recordTo, previewSamples, server });
    // Only once the run has started, so that a refused one opens no browser.
    const presenter: Plugin[] = server ? [{ name: 'viewer', onRunStart: () => presentViewer(server, terminal) }] : [];
    return {
      plugins: [recorder, ...presenter],
      suggest({ steps }, { dir }) {
        if (recorder.file === undefined || steps === 0) return [];
        const target = dir !== undefined && recorder.file === join(dir, RECORDING_NAME) ? dir : recorder.file;
        return [{ purpose: 'See the dashboard', command: commandLine('view', shortPath(target)) }];
      },
      linger: server && ((signal) => serveUntil(signal, server, terminal)),
    };
  },
});

export const features: Feature[] = [rerunFeature];
