import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec, SPEC_SETTING } from '../loggers/sink-spec.js';
import type { SavedBacklog } from './backlog.js';
import { chooseServer, usableAddress } from './server.js';
import type { Tracker } from './tracker.js';

const MAX_EXPERIMENT_NAME = 500;
const DEFAULT_EXPERIMENT = 'mnist-train';

const SETTINGS = {
  url: setting.text({ help: 'The tracking server', allowed: 'an address, as in http://localhost:5000' }),
  experiment: setting.custom(
    {
      help: 'The MLflow experiment, which is created if it is missing',
      allowed: `a name of at most ${MAX_EXPERIMENT_NAME} characters`,
      otherwise: `MLFLOW_EXPERIMENT_NAME, MLFLOW_EXPERIMENT_ID, or ${DEFAULT_EXPERIMENT}`,
      flag: 'mlflowExperiment',
    },
    (name): name is string => typeof name === 'string' && name.trim() !== '' && name.length <= MAX_EXPERIMENT_NAME,
  ),
  uploadModel: setting.toggle({ help: 'Upload the trained model to MLflow', default: true, flag: 'mlflowModel' }),
  waitSeconds: setting.real({
    help: 'Wait at most this many seconds for MLflow when the run ends',
    above: 0,
    max: 3600,
    default: 20,
    flag: 'mlflowWait',
  }),
  parent: setting.text({ help: 'The name of an MLflow run to nest this run under' }),
  params: setting.custom(
    { help: 'More parameters to log', allowed: 'an object, as in { mixup: 0.2 }' },
    (params): params is object => typeof params === 'object' && params !== null && !Array.isArray(params),
  ),
  spec: SPEC_SETTING,
};

/** Tracks the run on an MLflow server. A server that is down or slow only causes a warning. */
export function mlflow(options: Given<typeof SETTINGS> = {}): Plugin {
  return createPlugin(options);
}

/** `onOpen` gets the address of the run's page, or of its parent's, once the server has answered. */
function createPlugin(options: Given<typeof SETTINGS>, onOpen?: (page: string) => void): Plugin {
  const { url, experiment: named, spec, ...rest } = checkSettings('mlflow', SETTINGS, options);
  const filter = new MetricFilter(spec, 'mlflow');
  const server = chooseServer(url);
  const name = named ?? (process.env.MLFLOW_EXPERIMENT_NAME || undefined);
  const id = process.env.MLFLOW_EXPERIMENT_ID?.trim();
  const experiment = name === undefined && id ? { id } : { name: name ?? DEFAULT_EXPERIMENT };
  let saved: SavedBacklog | undefined;
  let tracker: Tracker | undefined;
  return filtered(filter, {
    name: 'mlflow',
    async onRunStart(_run, context) {
      const { Tracker } = await import('./tracker.js');
      tracker = new Tracker({ ...rest, server, experiment, family: filter.family, saved, onOpen }, context);
      saved = undefined;
    },
    onSplitStart: ({ split }) => tracker?.startSplit(split),
    onSplitEnd: (event) => tracker?.endSplit(event),
    onMetric: (metric) => tracker?.addMetric(metric),
    onArtifact: (artifact) => tracker?.addArtifact(artifact),
    onRunEnd: (outcome) => tracker?.close(outcome),
    saveState: () => tracker?.save() ?? null,
    loadState(state) {
      saved = (state as SavedBacklog | null) ?? undefined;
    },
  });
}

/** A sweep's trials share their parent's page, which is printed once. */
const printedPages = new Set<string>();

export const mlflowDefinition = pluginDefinition({
  settings: {
    url: setting.custom(
      {
        help: 'Track the run on the MLflow server at this URL. Without a URL, the flag uses MLFLOW_TRACKING_URI',
        allowed: SETTINGS.url.allowed,
        form: 'optionalText',
        flag: 'mlflow',
      },
      (url): url is string | boolean => typeof url === 'boolean' || SETTINGS.url.accepts(url),
    ),
    experiment: SETTINGS.experiment,
    uploadModel: SETTINGS.uploadModel,
    waitSeconds: SETTINGS.waitSeconds,
    metricsSpec: METRICS_SPEC,
  },
  enabledBy: ['url'],
  create({ url: given, metricsSpec, ...options }, { print, warn }) {
    const url = typeof given === 'string' ? usableAddress(given, warn) : undefined;
    return createPlugin({ ...options, url, spec: readSinkSpec(metricsSpec) }, (page) => {
      if (!printedPages.has(page)) print(`MLflow: ${page}`);
      printedPages.add(page);
    });
  },
});
