import type { ReplicaState, Tally } from '../backends/backend.js';
import type { Scores } from '../core/values.js';
import type { At } from '../events/contract.js';
import type { Series } from '../events/metric-book.js';
import type { PluginStates } from '../events/plugin-host.js';

/** Where a run stands. An epoch goes through its phases in order; `closing` has only `onEpochEnd` left. */
export interface Cursor extends At {
  phase: 'train' | 'valid' | 'closing';
  /** The sums so far of the phase's split. */
  tally: Tally;
  /** Scores of this epoch's finished splits. */
  train?: Scores;
  valid?: Scores;
}

/** All that a run needs to go on from one step, as plain data. */
export interface Snapshot {
  cursor: Cursor;
  epochsBegun: number;
  state: ReplicaState;
  /** Of exactly these weights, if they have been validated. */
  valid?: Scores;
  metrics: Series[];
  plugins: PluginStates;
  trainSeconds: number;
  trainedSamples: number;
}

/** Takes a snapshot when a plugin asks for a checkpoint, and a last one when the run is cut short. */
export type SnapshotSink = (snapshot: Snapshot) => void | Promise<void>;
