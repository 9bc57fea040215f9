// Direct convolutions read bf16. This finds the tensors that can be written so at once, and so need no rounded copy.

import { type Group, lastOf } from '../../../model/fusion.js';
import { isTrained } from '../../../model/plan.js';
import type { Launch } from '../launch.js';
import type { BuildContext } from '../pass.js';
import { NULL } from '../structs.js';
import { isWide } from './batch-norm.js';
import { isDirect, roundedCopy } from './direct-convolution.js';
import type { KernelChoice, Rounded } from './operation.js';

/** The `launches` round the weights, at the start of every pass. */
export function roundingFor(
  groups: readonly Group[],
  choice: KernelChoice,
  context: BuildContext,
): { rounded: Rounded; launches: Launch[] } {
  const direct = groups.map(([layer]) => layer).filter((layer) => isDirect(layer, choice));
  if (direct.length === 0) return { rounded: { weights: NULL, values: new Set(), gradients: new Set() }, launches: [] };
  const readersOf = (id: number): Group[] => groups.filter(([{ inputs }]) => inputs.includes(id));
  const canRound = (group: Group): boolean => isWide(group, choice);
  const values = groups
    .filter(canRound)
    .map((group) => lastOf(group).id)
    .filter((id) => readersOf(id).length > 0 && readersOf(id).every(([reader]) => isDirect(reader, choice)));
  // A bias's gradient is summed in float32, and so are the gradients from several readers.
  const gradients = direct
    .filter(({ id, bias }) => !isTrained(bias) && readersOf(id).length === 1 && readersOf(id).every(canRound))
    .map(({ id }) => id);
  const fixed = Math.max(...direct.map(({ kernel }) => kernel.offset + kernel.size));
  const { address: weights, launches } = roundedCopy(context.weights, { fixed }, context);
  return { rounded: { weights, values: new Set(values), gradients: new Set(gradients) }, launches };
}
