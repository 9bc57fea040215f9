// The plugins' images and histograms.
import type { Artifact } from '../../index.js';
import type { Container, Layout } from './encoder/blueprint.js';
import { entityPath, type StoreEncoder, type Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import { imageCells } from './pictures.js';
import { SPLIT_COLOURS } from './series.js';

/** What the dashboard needs to know about an artifact. */
export type Shown = Pick<Artifact, 'kind' | 'name'> & { hasCaption: boolean };

/** Each costs a panel in every blueprint. */
export const MAX_SHOWN = 256;
/** The most panels on one tab, and their columns. */
const GRIDS = { histogram: { size: 24, columns: 4 }, image: { size: 6, columns: 3 } };

/** Slashes become dots, so that no artifact's entity is nested under another's and appears in that one's view. */
const entityOf = ({ kind, name }: Pick<Artifact, 'kind' | 'name'>): string =>
  entityPath(`${kind}s`, name.replaceAll('/', '.'));

export function logArtifact(encoder: StoreEncoder, artifact: Artifact, times: Times): void {
  const { BarChart, TextDocument } = DATA;
  const entity = entityOf(artifact);
  if (artifact.kind === 'image') {
    encoder.log(entity, times, ...imageCells(artifact.pixels, artifact.width, artifact.height));
    if (artifact.caption) encoder.log(`${entity}/caption`, times, TextDocument.text.of(artifact.caption));
    return;
  }
  const { counts, edges } = artifact;
  const bins = (buffer: number[]) => ({ shape: [buffer.length], names: ['bin'], buffer });
  const width = edges[1] - edges[0] || 1;
  encoder.log(
    entity,
    times,
    BarChart.values.of(bins(counts)),
    BarChart.abscissa.of(bins(edges.slice(0, -1))),
    BarChart.widths.of(...counts.map(() => width)),
    BarChart.color.of(SPLIT_COLOURS.train),
  );
}

/** A tab of all the images, and one for each group of histograms, as `weights` is in `weights/dense`. */
export function artifactTabs(artifacts: Shown[]): Container[] {
  const groups = new Map<string, Shown[]>();
  for (const shown of artifacts.slice(0, MAX_SHOWN)) {
    const [group, member] = shown.name.split('/');
    const title = shown.kind === 'image' ? 'Images' : member ? `Histograms: ${group}` : 'Histograms';
    groups.set(title, [...(groups.get(title) ?? []), shown]);
  }
  return [...groups].flatMap(([title, members]) => {
    const { size, columns } = GRIDS[members[0].kind];
    return Array.from({ length: Math.ceil(members.length / size) }, (_, page): Container => {
      const children = members.slice(page * size, (page + 1) * size).map(panelOf);
      const fitted = Math.min(columns, Math.ceil(Math.sqrt(children.length)));
      return { kind: 'grid', title: page > 0 ? `${title} ${page + 1}` : title, columns: fitted, children };
    });
  });
}

/** An image's caption has a view of its own, below the image. */
function panelOf(shown: Shown): Layout {
  const { kind, name: title, hasCaption } = shown;
  const entity = entityOf(shown);
  if (kind === 'histogram') return { kind: 'BarChart', title, entities: [entity], legend: 'hidden' };
  const image: Layout = { kind: '2D', title, entities: [entity], share: 1.5 };
  const caption: Layout = { kind: 'TextDocument', title: 'Caption', entities: [`${entity}/caption`] };
  return hasCaption ? { kind: 'column', children: [image, caption] } : image;
}
