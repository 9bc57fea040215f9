// The viewer's initial layout for a run.
import type { RunInfo } from '../../index.js';
import { ENERGY_METRIC } from '../gpu/gpu-sampler.js';
import { artifactTabs, type Shown } from './artifacts.js';
import type { Container, Layout, View } from './encoder/blueprint.js';
import type { Counters } from './metric-logger.js';
import { OVERVIEW } from './overview.js';
import { PICTURES, type Pictures } from './validation-logger.js';

const ON_THE_DASHBOARD = ['loss', 'accuracy', 'learning_rate', 'throughput'];

/** Metrics beyond this limit are still recorded, and can be plotted from the viewer's streams panel. */
const MAX_PLUGIN_PLOTS = 12;
/** The legend of a plot with more lines would cover a small panel. */
const MAX_LINES_IN_SMALL_PLOT = 3;
/** The width of the column with the headline and the confusion matrix, where the other two columns have 1. */
const SIDE_SHARE = 1.2;

const DEVICE_PLOTS = [
  { title: 'GPU utilization (%)', entities: /^\/system\/gpu\/.*utilization_pct$/ },
  { title: 'GPU power (W)', entities: /^\/system\/gpu\/.*power_watts$/ },
  { title: 'GPU memory used (MiB)', entities: /^\/system\/gpu\/.*memory_used_mib$/ },
  { title: 'Device memory (MiB)', entities: /^\/system\/device_memory\// },
];

/**
 * A device or a plugin gets a panel once it has data. The viewer draws captions at a fixed size, so such panels never
 * take room from the pictures: they go below the curves, or on tabs of their own.
 */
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
  const headline = group('tabs', SIDE_SHARE, [
    { kind: 'TextDocument', title: 'Run', entities: [OVERVIEW] },
    { kind: 'TextLog', title: 'Epochs', entities: summaries },
  ]);
  const rates = group('tabs', 1, [
    plot('Learning rate', ['/metrics/train/learning_rate/value']),
    plot('Images per second', ['/metrics/train/throughput/value']),
  ]);
  const lossTitle = run.options.labelSmoothing > 0 ? 'Loss (training loss includes label smoothing)' : 'Loss';
  const curves = [plot(lossTitle, curve('loss'), 'top right'), plot('Accuracy', curve('accuracy'), 'bottom right')];
  const plots = pluginPlots(counters);
  const large = plots.filter(({ entities }) => entities.length > MAX_LINES_IN_SMALL_PLOT);
  const small = plots.filter((view) => !large.includes(view));
  const further = [...devicePlots(counters.plotted), ...(small.length > 0 ? [group('tabs', 1, small)] : [])];
  const top =
    further.length > 0
      ? [group('row', 0.72, [...curves, headline]), group('row', 0.48, [...further, { ...rates, share: 1.3 }])]
      : [group('row', 1.2, [...curves, group('column', SIDE_SHARE, [headline, rates])])];
  const main = group('column', 1, [...top, ...(pictures ? [group('row', 1, validationViews(pictures))] : [])]);
  const tabs = artifactTabs(artifacts);
  if (large.length > 0) tabs.unshift({ ...group('grid', 1, large), title: 'Metric groups', columns: 3 });
  return tabs.length > 0 ? group('tabs', 1, [{ ...main, title: 'Overview' }, ...tabs]) : main;
}

export function group(kind: Container['kind'], share: number, children: Layout[]): Container {
  return { kind, share, children };
}

export function plot(title: string, entities: string[], legend?: View['legend']): View {
  return { kind: 'TimeSeries', title, entities, legend: legend ?? (entities.length > 1 ? 'bottom right' : 'hidden') };
}

function validationViews(pictures: Pictures): Layout[] {
  const picture = (name: 'gallery' | 'mistakes' | 'confusion', title: string): View => {
    return { kind: '2D', title, entities: [`${PICTURES[name]}/**`], bounds: pictures[name] };
  };
  const text = (title: string, entity: string): View => ({ kind: 'TextDocument', title, entities: [entity] });
  const matrix = picture('confusion', 'Confusion');
  const list = text('Most confused', PICTURES.confusionList);
  const bars = text('Accuracy by class', PICTURES.classBars);
  return [
    ...(pictures.gallery ? [picture('gallery', 'Gallery: prediction (confidence)')] : []),
    picture('mistakes', 'Most confident mistakes'),
    group('tabs', SIDE_SHARE, pictures.isMatrixCaptioned ? [matrix, bars, list] : [list, bars, matrix]),
  ];
}

function devicePlots(plotted: string[]): View[] {
  return DEVICE_PLOTS.flatMap(({ title, entities }) => {
    const present = plotted.filter((entity) => entities.test(entity));
    return present.length > 0 ? [plot(title, present)] : [];
  });
}

/** One plot per metric group or ungrouped metric, showing all its splits. */
function pluginPlots({ plotted, groups }: Counters): View[] {
  const byName = new Map<string, string[]>();
  for (const entity of plotted) {
    const [, root, split, name] = entity.split('/');
    const builtIn = split === 'system' ? name === ENERGY_METRIC : ON_THE_DASHBOARD.includes(name);
    if (root !== 'metrics' || builtIn) continue;
    const title = groups?.[entity] ?? name;
    byName.set(title, [...(byName.get(title) ?? []), entity]);
  }
  return [...byName].slice(0, MAX_PLUGIN_PLOTS).map(([name, entities]) => plot(name, entities));
}
