import { join } from 'node:path';
import { choice, text, toggle } from '../../../engine/core/settings.js';
import type { Plugin } from '../../../engine/events/contract.js';
import { CSV_FILE, csvLogger } from '../../../plugins/loggers/csv-logger.js';
import { jsonLinesLogger } from '../../../plugins/loggers/json-lines-logger.js';
import { EVENT_FILE, TENSORBOARD_FOLDER, tensorBoardLogger } from '../../../plugins/loggers/tensorboard-logger.js';
import { PROTOCOLS } from '../../../plugins/open-telemetry/destination.js';
import { openTelemetry } from '../../../plugins/open-telemetry/open-telemetry.js';
import { recorder } from '../../../plugins/recorder/recorder.js';
import { defineFeature } from '../../feature.js';
import { flagOf } from '../../flags.js';
import { shellWord, shortPath } from '../../format.js';
import { readSinkSpec } from '../../sink-spec-file.js';
import { cadenceFlag, parseCadence } from './cadence-flag.js';
import { checkLogPaths } from './log-paths.js';
import { metricTable } from './metric-table.js';

const FILE = 'the path of a file';

export const loggers = defineFeature({
  heading: 'Loggers',
  settings: {
    csv: toggle('Write metrics.csv in the run folder'),
    csvFile: text('Write the CSV to this file instead', FILE),
    tensorboard: toggle('Write TensorBoard events to tensorboard/ in the run folder'),
    tensorboardDir: text('Write the events to this folder instead', 'the path of a folder'),
    jsonlFile: text('Write metrics as JSON Lines to this file too', FILE),
    otel: toggle('Export metrics through OpenTelemetry; to the console if there is no endpoint'),
    endpoint: text('An OTLP collector; implies --otel, unless --no-otel', 'an address, as in http://localhost:4318'),
    otelProtocol: choice('http/protobuf, http/json or grpc (grpc for port 4317)', PROTOCOLS),
    deviceId: text("The device.id of exported metrics (the GPU's UUID, or the host name)", 'some text'),
    metricsSpec: text('A JSON file that chooses the metrics for the loggers above', 'the path of a JSON file'),
    recordTraining: text('Record parameters, batches and weights to this JSON Lines file', FILE),
    recordInfoEvery: cadenceFlag('Steps, seconds as in 30s, or off: when to record the learning rate (2000)'),
    recordBatchEvery: cadenceFlag('When to record a batch (250)'),
    recordSnapshotEvery: cadenceFlag('When to record the weights (120s)'),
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
    if (otel) plugins.push(openTelemetry({ endpoint, protocol: values.otelProtocol, deviceId: values.deviceId, spec }));
    if (spec && plugins.length === 0) {
      terminal.warn('--metrics-spec has no effect without --csv, --tensorboard, --jsonl-file or --otel.');
    }
    const warnUnused = (keys: (keyof typeof values)[], needed: string): void => {
      for (const key of keys.filter((key) => values[key] !== undefined)) {
        terminal.warn(`${flagOf(key)} has no effect without ${needed}.`);
      }
    };
    if (!otel && values.otel === undefined) warnUnused(['otelProtocol', 'deviceId'], '--otel or --endpoint');
    if (!recordTraining)
      warnUnused(['recordInfoEvery', 'recordBatchEvery', 'recordSnapshotEvery'], '--record-training');
    if (recordTraining) {
      const cadences = [values.recordInfoEvery, values.recordBatchEvery, values.recordSnapshotEvery];
      const [trainInfoEvery, batchEvery, snapshotEvery] = cadences.map(parseCadence);
      plugins.push(recorder({ path: recordTraining, trainInfoEvery, batchEvery, snapshotEvery }));
    }

    const command = `tensorboard --logdir ${shellWord(shortPath(eventsDir))}`;
    return {
      plugins,
      report: ({ summary }) => metricTable(summary, terminal),
      suggest: () => (tensorboard ? [{ purpose: 'Open in TensorBoard', command }] : []),
    };
  },
});
