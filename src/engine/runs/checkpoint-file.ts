// A checkpoint is one safetensors file, described in docs/runs.md. Tensors are stored by name, so a later release can
// lay out its vectors differently and still read the file.

import { subtle } from 'node:crypto';
import type { Scores } from '../core/values.js';
import type { JsonValue } from '../events/contract.js';
import type { Series } from '../events/metric-summary.js';
import type { PluginStates } from '../events/plugin-host.js';
import { isBeyondJson, type Part, takeOut } from '../events/plugin-state.js';
import type { Position } from '../events/position.js';
import { encodeSafetensors, type StoredTensor } from '../files/safetensors.js';
import type { TensorSpec } from '../graph/weights.js';
import { valuesOf } from '../graph/weights.js';
import type { ModelDescription } from '../model/trained-model.js';
import type { ReplicaState } from '../parallel/rank.js';

/** What plugins have set, through the context's setters. */
export interface Steering {
  /** The rows of the epoch in progress. */
  order?: Int32Array;
  sampleWeights?: Float32Array;
  targets?: Float32Array;
  masks?: Record<string, Uint8Array>;
}

/** Everything that a run needs in order to resume after a step, as plain data. */
export interface Snapshot {
  position: Position;
  state: ReplicaState;
  /** The validation scores of exactly these weights, if they have been validated. */
  valid?: Scores;
  /** Set if a plugin was provisional, so that this is not the best checkpoint whatever its scores. */
  provisional?: boolean;
  /** Fitted at the latest validation. */
  temperature?: number;
  leastLead?: number;
  /** A fixed learning rate that a plugin has set in place of the schedule. */
  learningRate?: number;
  steering?: Steering;
  /** Each training sample's latest loss. Older checkpoints lack them. */
  sampleLosses?: Float32Array;
  metrics: Series[];
  plugins: PluginStates;
  trainSeconds: number;
  trainedSamples: number;
}

export const CHECKPOINT_FORMAT = 1;

/** The prefix of a vector's tensor names, such as first_moment/. */
export function prefixOf(vector: string): string {
  return `${vector.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`)}/`;
}

/** The optimizer's vectors cover only the trained tensors. */
export function tensorsIn(vector: string, specs: readonly TensorSpec[]): readonly TensorSpec[] {
  return vector === 'weights' ? specs : specs.filter(({ role }) => role === 'trained');
}

/** The tensor of bytes that holds a `CheckpointState` as JSON. */
export const STATE_TENSOR = 'state.json';
/** The tensor of the nth typed array in the plugins' states. */
export const pluginTensor = (index: number): string => `plugins/${index}`;
/** The tensors of the arrays that have an entry for each training sample. */
export const SAMPLE_TENSORS = {
  order: 'samples/order',
  sampleWeights: 'samples/weights',
  targets: 'samples/targets',
  sampleLosses: 'samples/losses',
};
export const MASK_PREFIX = 'mask/';
/** A placeholder for the checksum while the file is hashed. */
export const BLANK_CHECKSUM = '0'.repeat(64);

export interface CheckpointState
  extends Omit<Snapshot, 'state' | 'position' | 'plugins' | 'steering' | 'sampleLosses'> {
  /** The plugins' states, with null in place of each typed array. `pluginArrays` has the key path of each array. */
  plugins: JsonValue;
  pluginArrays: string[][];
  /** Non-finite numbers in the plugins' states, as text. They are also null in `plugins`. */
  pluginNumbers: Part<string>[];
  cursor: Omit<Position, 'epochsBegun'>;
  epochsBegun: number;
  runId: string;
  model: ModelDescription;
  /** The recipe options that the steps so far used. Older checkpoints lack them. */
  recipe?: Record<string, unknown>;
  /** A metric with this many epochs may have been truncated. Its earlier epochs are in metrics.jsonl. */
  metricEpochs?: number;
}

export interface CheckpointOwner extends Pick<CheckpointState, 'runId' | 'model' | 'recipe' | 'metricEpochs'> {
  tensors: readonly TensorSpec[];
}

/** A run may save twice at one step, so its checkpoints are ordered by their serial number. */
export function checkpointName(serial: number, step: number): string {
  return `${String(serial).padStart(6, '0')}-step-${step}.safetensors`;
}

export function serialOf(name: string): number | undefined {
  const digits = /^(\d+)-step-\d+\.safetensors$/.exec(name)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export async function encodeCheckpoint(snapshot: Snapshot, owner: CheckpointOwner): Promise<Buffer> {
  const { state, position, plugins: states, steering, sampleLosses, ...rest } = snapshot;
  const { epochsBegun, ...cursor } = position;
  const tensors: Record<string, StoredTensor> = {};
  for (const [vector, values] of Object.entries(state)) {
    for (const spec of tensorsIn(vector, owner.tensors)) {
      tensors[prefixOf(vector) + spec.name] = { shape: spec.shape, values: valuesOf(spec, values) };
    }
  }
  const { masks = {}, ...arrays } = { ...steering, sampleLosses };
  for (const [key, values] of Object.entries(arrays))
    if (values) tensors[SAMPLE_TENSORS[key as keyof typeof arrays]] = { shape: [values.length], values };
  for (const [name, values] of Object.entries(masks)) tensors[MASK_PREFIX + name] = { shape: [values.length], values };
  const { json: plugins, parts } = takeOut(states, isBeyondJson);
  const pluginArrays: string[][] = [];
  const pluginNumbers: Part<string>[] = [];
  for (const { path, value } of parts) {
    if (typeof value === 'number') pluginNumbers.push({ path, value: String(value) });
    else tensors[pluginTensor(pluginArrays.push(path) - 1)] = { shape: [value.length], values: value };
  }
  const { tensors: _tensors, ...about } = owner;
  const stored: CheckpointState = { ...about, cursor, epochsBegun, ...rest, plugins, pluginArrays, pluginNumbers };
  const json = Buffer.from(JSON.stringify(stored));
  tensors[STATE_TENSOR] = { shape: [json.length], values: json };
  const metadata = { sha256: BLANK_CHECKSUM, checkpoint_format: String(CHECKPOINT_FORMAT) };
  const file = encodeSafetensors({ metadata, tensors });
  file.write(await sha256(file), file.indexOf(BLANK_CHECKSUM));
  return file;
}

/** Hashes off this thread. */
export async function sha256(bytes: Uint8Array): Promise<string> {
  return Buffer.from(await subtle.digest('SHA-256', bytes)).toString('hex');
}
