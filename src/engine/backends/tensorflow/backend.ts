import { type Placement, unavailable } from '../backend.js';

export function place(): Placement {
  throw unavailable('this build does not include it.');
}
