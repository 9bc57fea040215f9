// A blueprint is a store of its own, which tells the viewer how to lay out a recording.
import { randomUUID } from 'node:crypto';
import { StoreEncoder } from './chunk.js';
import { BLUEPRINT, type Cells } from './components.js';
import { activation, type Message } from './messages.js';

const CONTAINERS = { tabs: 1, row: 2, column: 3, grid: 4 };
const CORNERS = { 'top left': 1, 'top right': 2, 'bottom left': 3, 'bottom right': 4 };
const COLLAPSED = 2;
const FOLLOWING = 3;
const TEXT_LOG_COLUMNS = { entity: 1, level: 2, body: 3 };

export interface View {
  kind: 'TimeSeries' | 'BarChart' | '2D' | 'TextDocument' | 'TextLog';
  title: string;
  /** Entity paths; one that ends in `/**` includes all below it. */
  entities: string[];
  legend?: keyof typeof CORNERS | 'hidden';
  /** A plot's vertical range; by default that of its data. */
  range?: [number, number];
  /** The initial visible region of a 2D view. */
  bounds?: { x_range: [number, number]; y_range: [number, number] };
  /** The size relative to its siblings; 1 by default. */
  share?: number;
}

export interface Container {
  kind: keyof typeof CONTAINERS;
  children: Layout[];
  /** Of a grid. */
  columns?: number;
  /** The label of the container's tab. */
  title?: string;
  share?: number;
}

export type Layout = View | Container;

/** Sends a new blueprint, which replaces any earlier one. The viewer follows the newest step. */
export function sendBlueprint(root: Container, send: (message: Message) => void): void {
  const { Container, Panel, PlotLegend, TimePanel, View, ViewContents, Viewport, VisualBounds2D } = BLUEPRINT;
  const encoder = new StoreEncoder({ kind: 'blueprint', id: randomUUID() }, send);
  const set = (entity: string, ...cells: Cells[]) => encoder.log(`/${entity}`, { blueprint: [0] }, ...cells);

  const addView = ({ kind, title, entities, legend, range, bounds }: View): string => {
    const path = `view/${randomUUID()}`;
    // A 2D view draws only what lies under its origin, and a plot names its series relative to it.
    const origin = kind === 'TimeSeries' || kind === 'TextLog' ? '/' : entities[0].replace(/\/\*\*$/, '');
    set(path, View.class_identifier.of(kind), View.space_origin.of(origin), View.display_name.of(title));
    set(`${path}/ViewContents`, ViewContents.query.of(...entities.map((entity) => `+ ${entity}`)));
    if (legend === 'hidden') set(`${path}/PlotLegend`, PlotLegend.visible.of(false));
    else if (legend) set(`${path}/PlotLegend`, PlotLegend.corner.of(CORNERS[legend]));
    if (range) set(`${path}/ScalarAxis`, BLUEPRINT.ScalarAxis.range.of(range));
    if (kind === 'TextLog') set(`${path}/TextLogColumns`, ...onlyTheText());
    if (bounds) set(`${path}/VisualBounds2D`, VisualBounds2D.range.of(bounds));
    return path;
  };
  const addContainer = ({ kind, children, title, columns = 1 }: Container, id = randomUUID()): string => {
    const paths = children.map((child) => ('children' in child ? addContainer(child) : addView(child)));
    const shares = children.map(({ share = 1 }) => share);
    const arrangement =
      kind === 'tabs'
        ? Container.active_tab.of(paths[0])
        : kind === 'grid'
          ? Container.grid_columns.of(columns)
          : Container[kind === 'row' ? 'col_shares' : 'row_shares'].of(...shares);
    set(`container/${id}`, Container.container_kind.of(CONTAINERS[kind]), Container.contents.of(...paths), arrangement);
    if (title) set(`container/${id}`, Container.display_name.of(title));
    return `container/${id}`;
  };

  const rootId = randomUUID();
  encoder.announce();
  addContainer(root, rootId);
  const rootBytes = Buffer.from(rootId.replaceAll('-', ''), 'hex');
  set('viewport', Viewport.root_container.of(rootBytes), Viewport.auto_layout.of(false), Viewport.auto_views.of(false));
  for (const panel of ['blueprint_panel', 'selection_panel']) set(panel, Panel.state.of(COLLAPSED));
  set('time_panel', TimePanel.state.of(COLLAPSED), TimePanel.timeline.of('step'));
  encoder.log('/time_panel', {}, TimePanel.play_state.of(FOLLOWING));
  send(activation(encoder.store));
}

/** By default a text log starts each row with its times, entity and level, which leave no room for the text. */
function onlyTheText(): Cells[] {
  const { timeline_columns: timelines, text_log_columns: columns } = BLUEPRINT.TextLogColumns;
  const kinds = Object.values(TEXT_LOG_COLUMNS);
  return [
    timelines.of({ visible: false, timeline: 'step' }),
    columns.of(...kinds.map((kind) => ({ visible: kind === TEXT_LOG_COLUMNS.body, kind }))),
  ];
}
