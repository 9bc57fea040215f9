// The viewer's initial layout for a run.
import type { RunInfo } from '../../index.js';
import { ENERGY_METRIC } from '../gpu/gpu-sampler.js';
import { type Shown, viewsOf } from './artifacts.js';
import type { Container, Layout, View } from './encoder/blueprint.js';
import type { Counters } from './metric-logger.js';
import { OVERVIEW } from './summaries.js';
import { PICTURES, type Pictures } from './validation-logger.js';

const ON_THE_DASHBOARD = ['loss', 'accuracy', 'learning_rate', 'throughput'];

/** Metrics beyond this limit are still recorded, and can be plotted from the viewer's streams panel. */
const MAX_PLUGIN_PLOTS = 12;
const MAX_ARTIFACT_TABS = 24;

const DEVICE_PLOTS = [
  { title: 'GPU utilization (%)', entities: /^\/system\/gpu\/.*utilization_pct$/ },
  { title: 'GPU power (W)', entities: /^\/system\/gpu\/.*power_watts$/ },
  { title: 'GPU memory used (MiB)', entities: /^\/system\/gpu\/.*memory_used_mib$/ },
  { title: 'Device memory (MiB)', entities: /^\/system\/device_memory\// },
];

/** A device or a plugin gets a panel once it has data. */
export function dashboard(
  run: RunInfo,
  counters: Counters,
  pictures: Pictures | undefined,
  artifacts: Shown[],
): Container {
  const heldOut = (['valid', 'test'] as const).filter((split) => run.data.samples[split] > 0);
  const curve = (name: string) => [
    `/metrics/train/${name}/value`,
    ...heldOut.map((split) => `/metrics/${split}/${name}/mean`),
  ];
  const summaries = ['train', ...heldOut].map((split) => `/metrics/${split}/epoch_summary`);
  const side = group('column', 0.62, [
    group('tabs', 1.1, [
      { kind: 'TextDocument', title: 'Run', entities: [OVERVIEW] },
      { kind: 'TextLog', title: 'Epochs', entities: summaries },
    ]),
    group('tabs', 1, [
      plot('Learning rate', ['/metrics/train/learning_rate/value']),
      plot('Images per second', ['/metrics/train/throughput/value']),
    ]),
  ]);
  const lossTitle = run.options.labelSmoothing > 0 ? 'Loss (training loss includes label smoothing)' : 'Loss';
  const further = [...devicePlots(counters.plotted), ...pluginPlots(counters), ...artifactViews(artifacts)];
  return group('column', 1, [
    group('row', 1.25, [
      plot(lossTitle, curve('loss'), 'top right'),
      plot('Accuracy', curve('accuracy'), 'bottom right'),
      side,
    ]),
    ...(pictures ? [group('row', 1, validationViews(pictures))] : []),
    ...(further.length > 0 ? [group('row', artifacts.length > 0 ? 1 : 0.6, further)] : []),
  ]);
}

export function group(kind: Container['kind'], share: number, children: Layout[]): Container {
  return { kind, share, children };
}

export function plot(title: string, entities: string[], legend?: View['legend']): View {
  return { kind: 'TimeSeries', title, entities, legend: legend ?? (entities.length > 1 ? 'bottom right' : 'hidden') };
}

function validationViews(pictures: Pictures): Layout[] {
  const picture = (name: keyof Pictures, title: string): View => {
    return { kind: '2D', title, entities: [`${PICTURES[name]}/**`], bounds: pictures[name] };
  };
  return [
    ...(pictures.gallery ? [picture('gallery', 'Gallery: prediction (confidence)')] : []),
    picture('mistakes', 'Most confident mistakes'),
    group('tabs', 0.62, [
      picture('confusion', 'Confusion'),
      { kind: 'BarChart', title: 'Accuracy by class', entities: [PICTURES.classAccuracy], legend: 'hidden' },
    ]),
  ];
}

function devicePlots(plotted: string[]): View[] {
  return DEVICE_PLOTS.flatMap(({ title, entities }) => {
    const present = plotted.filter((entity) => entities.test(entity));
    return present.length > 0 ? [plot(title, present)] : [];
  });
}

/** A set of tabs for each kind. */
function artifactViews(artifacts: Shown[]): Layout[] {
  return (['histogram', 'image'] as const).flatMap((kind) => {
    const shown = artifacts.filter((artifact) => artifact.kind === kind).slice(0, MAX_ARTIFACT_TABS);
    const tabs = shown
      .map(viewsOf)
      .map((views) => (views.length > 1 ? { ...group('row', 1, views), title: views[0].title } : views[0]));
    return tabs.length > 0 ? [group('tabs', 1, tabs)] : [];
  });
}

/** One tab per metric group or ungrouped metric, showing all its splits. */
function pluginPlots({ plotted, groups }: Counters): Layout[] {
  const byName = new Map<string, string[]>();
  for (const entity of plotted) {
    const [, root, split, name] = entity.split('/');
    const builtIn = split === 'system' ? name === ENERGY_METRIC : ON_THE_DASHBOARD.includes(name);
    if (root !== 'metrics' || builtIn) continue;
    const title = groups?.[entity] ?? name;
    byName.set(title, [...(byName.get(title) ?? []), entity]);
  }
  const plots = [...byName].slice(0, MAX_PLUGIN_PLOTS).map(([name, entities]) => plot(name, entities));
  return plots.length > 0 ? [group('tabs', 1, plots)] : [];
}
