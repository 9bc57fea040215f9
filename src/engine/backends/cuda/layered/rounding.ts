// Direct convolutions read bf16. This finds the tensors that can be written so at once, and so need no rounded copy.

import { type Group, lastOf } from '../../../model/fusion.js';
import { isTrained } from '../../../model/plan.js';
import type { Launch } from '../launch.js';
import type { Site } from '../pass.js';
import { NULL } from '../structs.js';
import { isWide } from './batch-norm.js';
import { isDirect, roundedCopy } from './direct-convolution.js';
import type { LayerSite, Rounded } from './operation.js';

/** The `launches` round the weights, at the start of every pass. */
export function roundingFor(
  groups: readonly Group[],
  precision: LayerSite['precision'],
  site: Site,
): { rounded: Rounded; launches: Launch[] } {
  const direct = precision === 'bf16' ? groups.map(([layer]) => layer).filter(isDirect) : [];
  if (direct.length === 0) return { rounded: { weights: NULL, values: new Set(), gradients: new Set() }, launches: [] };
  const readersOf = (id: number): Group[] => groups.filter(([{ inputs }]) => inputs.includes(id));
  const values = groups
    .filter(isWide)
    .map((group) => lastOf(group).id)
    .filter((id) => readersOf(id).length > 0 && readersOf(id).every(([reader]) => isDirect(reader)));
  // A bias's gradient is summed in float32, and so are the gradients from several readers.
  const gradients = direct
    .filter(({ id, bias }) => !isTrained(bias) && readersOf(id).length === 1 && readersOf(id).every(isWide))
    .map(({ id }) => id);
  const fixed = Math.max(...direct.map(({ kernel }) => kernel.offset + kernel.size));
  const { address: weights, launches } = roundedCopy(site.weights, { fixed }, site);
  return { rounded: { weights, values: new Set(values), gradients: new Set(gradients) }, launches };
}
