import { join } from 'node:path';
import { refuseOption } from '../../engine/core/errors.js';
import type { Plugin } from '../../engine/events/contract.js';
import { isRunFolder } from '../../engine/runs/run-files.js';
import { holdsData, takenMessage } from '../../plugins/loggers/run-log.js';
import { RECORDING_NAME, RERUN_FLAGS, RERUN_SETTINGS } from '../../plugins/rerun/options.js';
import { rerun } from '../../plugins/rerun/rerun.js';
import { defineFeature } from '../feature.js';
import { commandLine, shortPath } from '../format.js';
import { flagsOf } from '../plugin-flags.js';
import { readSinkSpec } from '../sink-spec-file.js';
import { ADDRESS_SETTINGS, presentViewer, serveUntil, startViewer } from '../viewer.js';

export const rerunFeature = defineFeature({
  heading: 'Rerun',
  settings: { ...RERUN_FLAGS, ...flagsOf(RERUN_SETTINGS), ...ADDRESS_SETTINGS },

  async attach(values, { options, terminal }) {
    const { viewer, recordTo, previewSamples, rerunBind, rerunPort } = values;
    if (values.rerun === false) {
      if (viewer || recordTo) terminal.warn(`--no-rerun also turns off ${viewer ? '--viewer' : '--record-to'}.`);
      return {};
    }
    if (viewer === undefined && (rerunBind ?? rerunPort) !== undefined) {
      terminal.warn('No server starts without --viewer, so --rerun-bind and --rerun-port have no effect.');
    }
    // A run folder that exists is being resumed, and the file is then its own.
    if (recordTo && holdsData(recordTo) && !isRunFolder(options.out)) {
      refuseOption(`Cannot use --record-to: ${takenMessage(recordTo)}`);
    }
    const spec = values.rerunSpec === undefined ? undefined : readSinkSpec('--rerun-spec', values.rerunSpec);
    const server = viewer ? await startViewer(values) : undefined;
    // The encoder loads while the main thread would otherwise wait for the workers to start.
    void import('../../plugins/rerun/run-logger.js');
    const recorder = rerun({ file: recordTo, previewSamples, spec, server });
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
