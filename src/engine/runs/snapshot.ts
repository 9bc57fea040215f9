import type { Scores } from '../core/values.js';
import type { Series } from '../events/metric-book.js';
import type { PluginStates } from '../events/plugin-host.js';
import type { Position } from '../events/position.js';
import type { ReplicaState } from '../parallel/rank.js';

/** All that a run needs to go on from one step, as plain data. */
export interface Snapshot {
  position: Position;
  state: ReplicaState;
  /** Of exactly these weights, if they have been validated. */
  valid?: Scores;
  /** As it was fitted at the latest validation. */
  temperature?: number;
  /** A number that a plugin has set in place of the schedule. */
  learningRate?: number;
  metrics: Series[];
  plugins: PluginStates;
  trainSeconds: number;
  trainedSamples: number;
}
