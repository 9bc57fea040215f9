// The plugins' images and histograms.
import type { Artifact } from '../../index.js';
import type { View } from './encoder/blueprint.js';
import { entityPath, type StoreEncoder, type Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import { imageCells } from './pictures.js';
import { SPLIT_COLOURS } from './series.js';

/** What the dashboard needs to know about an artifact. */
export type Shown = Pick<Artifact, 'kind' | 'name'> & { hasCaption: boolean };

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

/** An image's caption has a view of its own. */
export function viewsOf(shown: Shown): View[] {
  const { kind, name: title, hasCaption } = shown;
  const entity = entityOf(shown);
  if (kind === 'histogram') return [{ kind: 'BarChart', title, entities: [entity], legend: 'hidden' }];
  const caption: View = { kind: 'TextDocument', title: 'Caption', entities: [`${entity}/caption`] };
  return [{ kind: '2D', title, entities: [entity] }, ...(hasCaption ? [caption] : [])];
}
