import { join } from 'node:path';
import type { Plugin } from '../../engine/events/contract.js';
import { CSV_FILE, CSV_FLAGS, CSV_SETTINGS, csvLogger } from '../../plugins/loggers/csv-logger.js';
import { JSON_LINES_SETTINGS, jsonLinesLogger } from '../../plugins/loggers/json-lines-logger.js';
import { SPEC_FLAGS } from '../../plugins/loggers/sink-spec.js';
import {
  EVENT_FILE,
  TENSORBOARD_FLAGS,
  TENSORBOARD_FOLDER,
  TENSORBOARD_SETTINGS,
  tensorBoardLogger,
} from '../../plugins/loggers/tensorboard-logger.js';
import {
  OPEN_TELEMETRY_FLAGS,
  OPEN_TELEMETRY_SETTINGS,
  openTelemetry,
} from '../../plugins/open-telemetry/open-telemetry.js';
import { RECORDER_SETTINGS, recorder } from '../../plugins/recorder.js';
import { defineFeature, warnOfUnused } from '../feature.js';
import { shellWord, shortPath } from '../format.js';
import { flagsOf, optionsOf } from '../plugin-flags.js';
import { usableEndpoint } from '../secrets.js';
import { readSinkSpec } from '../sink-spec-file.js';
import { checkLogPaths } from './log-paths.js';
import { metricTable } from './metric-table.js';

export const loggers = defineFeature({
  heading: 'Loggers',
  settings: {
    ...CSV_FLAGS,
    ...flagsOf(CSV_SETTINGS),
    ...TENSORBOARD_FLAGS,
    ...flagsOf(TENSORBOARD_SETTINGS),
    ...flagsOf(JSON_LINES_SETTINGS),
    ...OPEN_TELEMETRY_FLAGS,
    ...flagsOf(OPEN_TELEMETRY_SETTINGS),
    ...SPEC_FLAGS,
    ...flagsOf(RECORDER_SETTINGS),
  },

  attach(values, { options: { out }, terminal }) {
    const { csvFile, tensorboardDir, jsonlFile, endpoint, recordTraining } = values;
    const { csv = Boolean(csvFile), tensorboard = Boolean(tensorboardDir), otel = Boolean(endpoint) } = values;
    const eventsDir = tensorboardDir ?? join(out, TENSORBOARD_FOLDER);
    const spec = values.metricsSpec === undefined ? undefined : readSinkSpec('--metrics-spec', values.metricsSpec);
    checkLogPaths(out, {
      '--csv-file': csv ? (csvFile ?? join(out, CSV_FILE)) : undefined,
      '--tensorboard-dir': tensorboard ? join(eventsDir, EVENT_FILE) : undefined,
      '--jsonl-file': jsonlFile,
      '--record-training': recordTraining,
    });

    const plugins: Plugin[] = [];
    if (csv) plugins.push(csvLogger({ path: csvFile, spec }));
    if (tensorboard) plugins.push(tensorBoardLogger({ dir: tensorboardDir, spec }));
    if (jsonlFile) plugins.push(jsonLinesLogger({ path: jsonlFile, spec }));
    if (otel) {
      const options = optionsOf(OPEN_TELEMETRY_SETTINGS, values);
      plugins.push(openTelemetry({ ...options, endpoint: usableEndpoint(endpoint, terminal), spec }));
    }
    if (spec && plugins.length === 0) {
      terminal.warn('--metrics-spec has no effect without --csv, --tensorboard, --jsonl-file or --otel.');
    }
    if (!otel && values.otel === undefined)
      warnOfUnused(values, ['otelProtocol', 'deviceId'], '--otel or --endpoint', terminal);
    if (recordTraining) plugins.push(recorder(optionsOf(RECORDER_SETTINGS, values)));
    else
      warnOfUnused(
        values,
        ['recordInfoEvery', 'recordBatchEvery', 'recordSnapshotEvery'],
        '--record-training',
        terminal,
      );

    const command = `tensorboard --logdir ${shellWord(shortPath(eventsDir))}`;
    return {
      plugins,
      report: ({ summary }) => metricTable(summary, terminal),
      suggest: () => (tensorboard ? [{ purpose: 'Open in TensorBoard', command }] : []),
    };
  },
});
