import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, writing } from '../core/errors.js';
import type { Tensor } from '../core/values.js';
import type { PluginStates } from '../events/plugin-host.js';
import { putBack } from '../events/plugin-state.js';
import { decodeMetadata, decodeTensors } from '../files/safetensors.js';
import { parseJson } from '../files/text.js';
import { PARTIAL } from '../files/write-atomically.js';
import type { TensorSpec } from '../model/plan.js';
import type { SavedModel } from '../model/saved-model.js';
import { flatWeights } from '../model/trained-model.js';
import {
  BLANK_CHECKSUM,
  CHECKPOINT_FORMAT,
  type CheckpointState,
  pluginTensor,
  prefixOf,
  STATE_TENSOR,
  serialOf,
  sha256,
  tensorsIn,
} from './checkpoint-file.js';
import type { KeptCheckpoint, Shelf } from './checkpoint-writer.js';
import { RUN_FILES } from './run-files.js';
import { checkpointState, NewerFormat, parse } from './schemas.js';
import type { Snapshot } from './snapshot.js';

export interface Checkpoint extends KeptCheckpoint {
  model: SavedModel;
  step: number;
  /** With these vectors, and the gradient if it has that, laid out by `specs`. */
  snapshot(vectors: readonly string[], specs: readonly TensorSpec[]): Snapshot;
}

export interface Checkpoints {
  /** Oldest first. */
  sound: Checkpoint[];
  damaged: { path: string; warning: string }[];
  lastSerial: number;
}

/** Reads and verifies all of a run's checkpoints, and changes nothing. */
export async function readCheckpoints(runDir: string, runId: string): Promise<Checkpoints> {
  const found: Checkpoints = { sound: [], damaged: [], lastSerial: 0 };
  const files = filesIn(runDir).flatMap((name) => {
    const serial = serialOf(name);
    return serial === undefined ? [] : [{ serial, path: join(runDir, RUN_FILES.checkpoints, name) }];
  });
  for (const { serial, path } of files.sort((a, b) => a.serial - b.serial)) {
    found.lastSerial = serial;
    try {
      found.sound.push(await readCheckpoint(path, runId));
    } catch (error) {
      if (error instanceof NewerFormat) throw error;
      // A live run removes its older checkpoints as it goes.
      if (!existsSync(path)) continue;
      found.damaged.push({ path, warning: `The checkpoint ${path} is damaged: ${messageOf(error)}.` });
    }
  }
  return found;
}

/** Readies the folder for more checkpoints: unfinished writes go, and damaged files are set aside under a new name. */
export function tidyCheckpoints(runDir: string, { sound, damaged, lastSerial }: Checkpoints): Shelf {
  const folder = join(runDir, RUN_FILES.checkpoints);
  writing(folder, () => {
    for (const name of filesIn(runDir)) if (name.endsWith(PARTIAL)) rmSync(join(folder, name));
    for (const { path } of damaged) renameSync(path, `${path}.damaged`);
  });
  return { kept: sound.map(({ path, valid }) => ({ path, valid })), lastSerial };
}

function filesIn(runDir: string): string[] {
  const folder = join(runDir, RUN_FILES.checkpoints);
  return existsSync(folder) ? readdirSync(folder) : [];
}

async function readCheckpoint(path: string, expectedRunId: string): Promise<Checkpoint> {
  const file = await readFile(path);
  const { sha256: checksum = '', checkpoint_format: format } = decodeMetadata(file);
  // The checksum comes before the format, so that a flipped bit is not taken for a newer release.
  if (checksum.length === BLANK_CHECKSUM.length) file.write(BLANK_CHECKSUM, Math.max(0, file.indexOf(checksum)));
  if ((await sha256(file)) !== checksum) throw new Error('its checksum is wrong');
  if (Number(format) > CHECKPOINT_FORMAT) throw new NewerFormat(path, Number(format), CHECKPOINT_FORMAT);

  const tensors = decodeTensors(file);
  const state: CheckpointState = parse(checkpointState, parseJson(tensors[STATE_TENSOR].values as Uint8Array));
  const { runId, model, cursor, epochsBegun, plugins: json, pluginArrays = [], ...standing } = state;
  if (runId !== expectedRunId) throw new Error('it belongs to another run');
  const group = (prefix: string): Record<string, Tensor> => {
    const members = Object.entries(tensors).filter(([name]) => name.startsWith(prefix));
    return Object.fromEntries(members.map(([name, tensor]) => [name.slice(prefix.length), tensor as Tensor]));
  };
  return {
    path,
    valid: state.valid,
    step: cursor.step,
    model: { ...model, tensors: group(prefixOf('weights')) },
    snapshot(vectors, specs) {
      const flat = (vector: string) => [vector, flatWeights(tensorsIn(vector, specs), group(prefixOf(vector)))];
      const stored = Object.keys(group(prefixOf('gradient'))).length > 0 ? [...vectors, 'gradient'] : vectors;
      const arrays = pluginArrays.map((keys, index) => ({ path: keys, value: tensors[pluginTensor(index)].values }));
      const plugins = putBack(json, arrays) as PluginStates;
      return {
        ...standing,
        plugins,
        position: { ...cursor, epochsBegun },
        state: Object.fromEntries(stored.map(flat)),
      };
    },
  };
}
