// The components of Rerun's archetypes that recordings and blueprints use, with their Arrow types.
import * as arrow from '@uwdata/flechette';
import { type Filled, fieldOf, filled, singles } from './arrow.js';

/** An Arrow type, tagged with the JavaScript type of its values. */
type Type<Value> = arrow.DataType & { takes?: Value };

const [bool, utf8] = [arrow.bool() as Type<boolean>, arrow.utf8() as Type<string>];
const [uint8, uint32, uint64, int64]: Type<number>[] = [arrow.uint8(), arrow.uint32(), arrow.uint64(), arrow.int64()];
const [float32, float64]: Type<number>[] = [arrow.float32(), arrow.float64()];

const list = <Item>(item: Type<Item>, nullable = false): Type<ArrayLike<Item>> =>
  arrow.list(fieldOf('item', item, nullable));
const fixedList = <Item>(item: Type<Item>, size: number): Type<ArrayLike<Item>> =>
  arrow.fixedSizeList(fieldOf('item', item, false), size);

function struct<Row>(members: { [Name in keyof Row]: Type<Row[Name]> }, nullable: string[] = []): Type<Row> {
  return arrow.struct(
    Object.entries<arrow.DataType>(members).map(([name, type]) => fieldOf(name, type, nullable.includes(name))),
  );
}

export interface Component<Instance = never> {
  /** As in `Scalars:scalars`. */
  name: string;
  field: arrow.Field;
  /** The metadata that says which component a column holds. */
  descriptor: Record<string, string>;
  /** One row, which holds all the instances. */
  of(...instances: Instance[]): Cells;
  /** A row for each instance. */
  each(instances: Instance[]): Cells;
}

export interface Cells extends Filled {
  component: Component;
}

type Archetype<Members> = { [Name in keyof Members]: Component<Members[Name]> };

/** `members` gives each component's type name, below `rerun.`, and the Arrow type of one instance. */
function archetype<Members>(
  path: string,
  members: { [Name in keyof Members]: [string, Type<Members[Name]>] },
): Archetype<Members> {
  const entries = Object.entries<[string, arrow.DataType]>(members).map(([member, [typeName, instance]]) => {
    const name = `${path.slice(path.lastIndexOf('.') + 1)}:${member}`;
    const descriptor = {
      'rerun:archetype': `rerun.${path}`,
      'rerun:component': name,
      'rerun:component_type': `rerun.${typeName}`,
    };
    const field = fieldOf(name, list(instance, true), true, { 'rerun:kind': 'data', ...descriptor });
    const component: Component = {
      name,
      descriptor,
      field,
      of: (...instances) => ({ component, ...filled(field, [instances]) }),
      each: (instances) => ({ component, ...singles(field, instances) }),
    };
    return [member, component];
  });
  return Object.fromEntries(entries);
}

const TENSOR_BUFFERS = Object.entries<arrow.DataType>({
  ...{ U8: uint8, U16: arrow.uint16(), U32: uint32, U64: uint64 },
  ...{ I8: arrow.int8(), I16: arrow.int16(), I32: arrow.int32(), I64: int64 },
  ...{ F16: arrow.float16(), F32: float32, F64: float64 },
}).map(([name, item]) => fieldOf(name, list(item), false));
const variants = [fieldOf('_null_markers', arrow.nullType(), true), ...TENSOR_BUFFERS];
const floatVariant = () => variants.findIndex(({ name }) => name === 'F32');
const tensorBuffer: Type<ArrayLike<number>> = arrow.union(arrow.UnionMode.Dense, variants, undefined, floatVariant);
const tensorData = struct({ shape: list(uint64), names: list(utf8), buffer: tensorBuffer }, ['names', 'buffer']);
const imageFormat = struct(
  {
    width: uint32,
    height: uint32,
    pixel_format: uint8 as Type<number | null>,
    color_model: uint8,
    channel_datatype: uint8,
  },
  ['pixel_format', 'color_model', 'channel_datatype'],
);
const [point, interval] = [fixedList(float32, 2), fixedList(float64, 2)];

/** Colours are 0xRRGGBBAA. */
export const DATA = {
  Scalars: archetype('archetypes.Scalars', { scalars: ['components.Scalar', float64] }),
  SeriesLines: archetype('archetypes.SeriesLines', {
    names: ['components.Name', utf8],
    colors: ['components.Color', uint32],
    widths: ['components.StrokeWidth', float32],
  }),
  SeriesPoints: archetype('archetypes.SeriesPoints', {
    names: ['components.Name', utf8],
    colors: ['components.Color', uint32],
    marker_sizes: ['components.MarkerSize', float32],
  }),
  TextLog: archetype('archetypes.TextLog', { text: ['components.Text', utf8], color: ['components.Color', uint32] }),
  TextDocument: archetype('archetypes.TextDocument', {
    text: ['components.Text', utf8],
    media_type: ['components.MediaType', utf8],
  }),
  Image: archetype('archetypes.Image', {
    buffer: ['components.ImageBuffer', list(uint8)],
    format: ['components.ImageFormat', imageFormat],
  }),
  Tensor: archetype('archetypes.Tensor', {
    data: ['components.TensorData', tensorData],
    value_range: ['components.ValueRange', interval],
  }),
  BarChart: archetype('archetypes.BarChart', {
    values: ['components.TensorData', tensorData],
    abscissa: ['components.TensorData', tensorData],
    widths: ['components.Length', float32],
    color: ['components.Color', uint32],
  }),
  Boxes2D: archetype('archetypes.Boxes2D', {
    centers: ['components.Position2D', point],
    half_sizes: ['components.HalfSize2D', point],
    colors: ['components.Color', uint32],
    labels: ['components.Text', utf8],
    show_labels: ['components.ShowLabels', bool],
  }),
  Points2D: archetype('archetypes.Points2D', {
    positions: ['components.Position2D', point],
    radii: ['components.Radius', float32],
    colors: ['components.Color', uint32],
    labels: ['components.Text', utf8],
    show_labels: ['components.ShowLabels', bool],
  }),
  RecordingInfo: archetype('archetypes.RecordingInfo', {
    name: ['components.Name', utf8],
    start_time: ['components.Timestamp', int64],
  }),
};

export const BLUEPRINT = {
  Viewport: archetype('blueprint.archetypes.ViewportBlueprint', {
    root_container: ['blueprint.components.RootContainer', fixedList(uint8, 16)],
    auto_layout: ['blueprint.components.AutoLayout', bool],
    auto_views: ['blueprint.components.AutoViews', bool],
  }),
  Container: archetype('blueprint.archetypes.ContainerBlueprint', {
    container_kind: ['blueprint.components.ContainerKind', uint8],
    display_name: ['components.Name', utf8],
    contents: ['blueprint.components.IncludedContent', utf8],
    col_shares: ['blueprint.components.ColumnShare', float32],
    row_shares: ['blueprint.components.RowShare', float32],
    grid_columns: ['blueprint.components.GridColumns', uint32],
    active_tab: ['blueprint.components.ActiveTab', utf8],
  }),
  View: archetype('blueprint.archetypes.ViewBlueprint', {
    class_identifier: ['blueprint.components.ViewClass', utf8],
    space_origin: ['blueprint.components.ViewOrigin', utf8],
    display_name: ['components.Name', utf8],
  }),
  ViewContents: archetype('blueprint.archetypes.ViewContents', {
    query: ['blueprint.components.QueryExpression', utf8],
  }),
  PlotLegend: archetype('blueprint.archetypes.PlotLegend', {
    corner: ['blueprint.components.Corner2D', uint8],
    visible: ['components.Visible', bool],
  }),
  ScalarAxis: archetype('blueprint.archetypes.ScalarAxis', { range: ['components.Range1D', interval] }),
  TextLogColumns: archetype('blueprint.archetypes.TextLogColumns', {
    timeline_columns: ['blueprint.components.TimelineColumn', struct({ visible: bool, timeline: utf8 })],
    text_log_columns: ['blueprint.components.TextLogColumn', struct({ visible: bool, kind: uint8 })],
  }),
  VisualBounds2D: archetype('blueprint.archetypes.VisualBounds2D', {
    range: ['blueprint.components.VisualBounds2D', struct({ x_range: interval, y_range: interval })],
  }),
  Panel: archetype('blueprint.archetypes.PanelBlueprint', { state: ['blueprint.components.PanelState', uint8] }),
  TimePanel: archetype('blueprint.archetypes.TimePanelBlueprint', {
    state: ['blueprint.components.PanelState', uint8],
    timeline: ['blueprint.components.TimelineName', utf8],
    play_state: ['blueprint.components.PlayState', uint8],
  }),
};

export function componentNamed(name: string): Component | undefined {
  const archetypes: Record<string, Component>[] = [...Object.values(DATA), ...Object.values(BLUEPRINT)];
  return archetypes.flatMap((members) => Object.values(members)).find((component) => component.name === name);
}
