import { readdirSync, rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { errnoOf, messageOf, writing } from '../core/errors.js';
import type { Tensor } from '../core/values.js';
import type { PluginStates } from '../events/plugin-host.js';
import { putBack } from '../events/plugin-state.js';
import { PARTIAL, renameWhenFree } from '../files/atomic-write.js';
import { decodeMetadata, decodeTensors } from '../files/safetensors.js';
import { parseJson } from '../files/text.js';
import type { TensorSpec } from '../graph/weights.js';
import type { SavedModel } from '../model/trained-model.js';
import { flatWeights } from '../model/trained-model.js';
import { calibrationOf } from '../recipe/calibration.js';
import type { Snapshot, Steering } from './checkpoint-file.js';
import {
  BLANK_CHECKSUM,
  CHECKPOINT_FORMAT,
  type CheckpointState,
  MASK_PREFIX,
  pluginTensor,
  prefixOf,
  SAMPLE_TENSORS,
  STATE_TENSOR,
  serialOf,
  sha256,
  tensorsIn,
} from './checkpoint-file.js';
import type { CheckpointIndex, KeptCheckpoint } from './checkpoint-writer.js';
import { withEarlierEpochs } from './metrics-log.js';
import { migrateCheckpoint } from './migrate.js';
import { RUN_FILES, unreadable } from './run-files.js';
import { checkpointState, NewerFormat, parse } from './schemas.js';

export interface Checkpoint extends KeptCheckpoint, Pick<CheckpointState, 'recipe'> {
  model: SavedModel;
  step: number;
  /** The snapshot with `vectors`, plus the gradient if one was stored, laid out according to `specs`. */
  snapshot(vectors: readonly string[], specs: readonly TensorSpec[]): Promise<Snapshot>;
}

export interface Checkpoints {
  /** Oldest first. */
  intact: Checkpoint[];
  damaged: { path: string; warning: string }[];
  lastSerial: number;
}

/** Reads and verifies all of a run's checkpoints, and changes nothing. */
export async function readCheckpoints(runDir: string, runId: string): Promise<Checkpoints> {
  const found: Checkpoints = { intact: [], damaged: [], lastSerial: 0 };
  const files = filesIn(runDir).flatMap((name) => {
    const serial = serialOf(name);
    return serial === undefined ? [] : [{ serial, path: join(runDir, RUN_FILES.checkpoints, name) }];
  });
  for (const { serial, path } of files.sort((a, b) => a.serial - b.serial)) {
    found.lastSerial = serial;
    const file = await readFile(path).catch((cause) => {
      // A live run may have removed an older checkpoint in the meantime.
      if (errnoOf(cause) !== 'ENOENT') throw unreadable(path, cause);
    });
    try {
      if (file) found.intact.push(await decodeCheckpoint(file, path, runDir, runId));
    } catch (error) {
      if (error instanceof NewerFormat) throw error;
      found.damaged.push({ path, warning: `The checkpoint ${path} is damaged: ${messageOf(error)}.` });
    }
  }
  return found;
}

/** Prepares the folder for more checkpoints: deletes unfinished writes, and renames damaged files. */
export function tidyCheckpoints(runDir: string, { intact, damaged, lastSerial }: Checkpoints): CheckpointIndex {
  const folder = join(runDir, RUN_FILES.checkpoints);
  writing(folder, () => {
    for (const name of filesIn(runDir)) if (name.endsWith(PARTIAL)) rmSync(join(folder, name));
    for (const { path } of damaged) renameWhenFree(path, `${path}.damaged`);
  });
  return { kept: intact.map(({ path, valid, provisional }) => ({ path, valid, provisional })), lastSerial };
}

function filesIn(runDir: string): string[] {
  const folder = join(runDir, RUN_FILES.checkpoints);
  try {
    return readdirSync(folder);
  } catch (cause) {
    if (errnoOf(cause) === 'ENOENT') return [];
    throw unreadable(folder, cause);
  }
}

async function decodeCheckpoint(file: Buffer, path: string, runDir: string, ownId: string): Promise<Checkpoint> {
  const { sha256: checksum = '', checkpoint_format: format } = decodeMetadata(file);
  // The checksum is verified before the format, so that a flipped bit is not mistaken for a newer format.
  if (checksum.length === BLANK_CHECKSUM.length) file.write(BLANK_CHECKSUM, Math.max(0, file.indexOf(checksum)));
  if ((await sha256(file)) !== checksum) throw new Error('its checksum is wrong');
  if (Number(format) > CHECKPOINT_FORMAT) throw new NewerFormat(path, Number(format), CHECKPOINT_FORMAT);

  const tensors = decodeTensors(file);
  const state: CheckpointState = parse(
    checkpointState,
    migrateCheckpoint(parseJson(tensors[STATE_TENSOR].values as Uint8Array)),
  );
  const {
    runId,
    model,
    recipe,
    metricEpochs,
    cursor,
    epochsBegun,
    plugins: json,
    pluginArrays,
    pluginNumbers,
    ...progress
  } = state;
  if (runId !== ownId) throw new Error('it belongs to another run');
  const group = (prefix: string): Record<string, Tensor> => {
    const members = Object.entries(tensors).filter(([name]) => name.startsWith(prefix));
    return Object.fromEntries(members.map(([name, tensor]) => [name.slice(prefix.length), tensor as Tensor]));
  };
  return {
    path,
    valid: state.valid,
    provisional: state.provisional,
    step: cursor.step,
    recipe,
    model: { ...model, ...calibrationOf(progress), tensors: group(prefixOf('weights')) },
    async snapshot(vectors, specs) {
      const flat = (vector: string) => [vector, flatWeights(tensorsIn(vector, specs), group(prefixOf(vector)))];
      const stored = Object.keys(group(prefixOf('gradient'))).length > 0 ? [...vectors, 'gradient'] : vectors;
      const arrays = pluginArrays.map((keys, index) => ({ path: keys, value: tensors[pluginTensor(index)].values }));
      const numbers = pluginNumbers.map((part) => ({ ...part, value: Number(part.value) }));
      const plugins = putBack(json, [...arrays, ...numbers]) as PluginStates;
      const { metrics } = progress;
      const isAbridged = metrics.some(({ epochs }) => epochs.length === metricEpochs);
      const { sampleLosses, ...steering }: Steering & Pick<Snapshot, 'sampleLosses'> = Object.fromEntries(
        Object.entries(SAMPLE_TENSORS).flatMap(([key, name]) => (tensors[name] ? [[key, tensors[name].values]] : [])),
      );
      const masks = Object.entries(group(MASK_PREFIX)).map(([name, { values }]) => [name, values]);
      if (masks.length > 0) steering.masks = Object.fromEntries(masks);
      return {
        ...progress,
        steering,
        sampleLosses,
        metrics: isAbridged ? await withEarlierEpochs(metrics, join(runDir, RUN_FILES.metrics)) : metrics,
        plugins,
        position: { ...cursor, epochsBegun },
        state: Object.fromEntries(stored.map(flat)),
      };
    },
  };
}
