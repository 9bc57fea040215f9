import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { MnistTrainError, messageOf } from '../core/errors.js';
import type { Scores } from '../core/values.js';
import { syncIfPossible, whenFree, writeDurably } from '../files/atomic-write.js';
import type { Snapshot } from './checkpoint-file.js';
import { type CheckpointOwner, checkpointName, encodeCheckpoint } from './checkpoint-file.js';
import { RUN_FILES } from './run-files.js';

const KEEP_LAST = 2;
/** If checkpoints stored every epoch's means, each one would be larger and slower than the last. */
const METRIC_EPOCHS = 20;

export interface KeptCheckpoint {
  path: string;
  valid?: Scores;
  provisional?: boolean;
}

/** What a run's checkpoints folder holds. */
export interface CheckpointIndex {
  /** Oldest first. */
  kept: KeptCheckpoint[];
  lastSerial: number;
}

/** The highest validation accuracy; then the lowest loss; then the earliest. */
export function bestOf<Scored extends Omit<KeptCheckpoint, 'path'>>(candidates: readonly Scored[]): Scored | undefined {
  const scored = candidates.filter((it): it is Scored & { valid: Scores } => it.valid !== undefined && !it.provisional);
  return scored.sort(({ valid: a }, { valid: b }) => b.accuracy - a.accuracy || a.loss - b.loss)[0];
}

function worthKeeping<Scored extends Omit<KeptCheckpoint, 'path'>>(oldestFirst: readonly Scored[]): Scored[] {
  const best = bestOf(oldestFirst);
  return oldestFirst.filter((candidate, index) => candidate === best || index >= oldestFirst.length - KEEP_LAST);
}

/**
 * Writes checkpoints one at a time while training continues, and keeps the last two and the best. If the disk falls
 * behind, the same rule drops queued snapshots, so memory is bounded.
 */
export class CheckpointWriter {
  readonly keepsUnfinished = true;
  readonly metricEpochs = METRIC_EPOCHS;
  #waiting: Snapshot[] = [];
  #writing?: Promise<void>;

  constructor(
    private readonly runDir: string,
    private readonly checkpointIndex: CheckpointIndex,
    /** Called before each write. Throws if the folder no longer belongs to this run. */
    private readonly confirmOwner: () => CheckpointOwner,
    private readonly onError: (error: MnistTrainError) => void,
  ) {}

  save(snapshot: Snapshot): void {
    this.#waiting = worthKeeping([...this.#waiting, snapshot]);
    this.#writing ??= this.#writeAll();
  }

  async drain(): Promise<void> {
    await this.#writing;
  }

  async #writeAll(): Promise<void> {
    try {
      for (let next = this.#waiting.shift(); next; next = this.#waiting.shift()) await this.#write(next);
    } catch (cause) {
      const last = this.checkpointIndex.kept.at(-1);
      const resumeHint =
        last && existsSync(last.path) ? ` The checkpoint ${last.path} is intact, and the run can resume from it.` : '';
      this.#waiting = [];
      this.onError(new MnistTrainError('IO_FAILED', messageOf(cause) + resumeHint, { cause }));
    }
    this.#writing = undefined;
  }

  async #write(snapshot: Snapshot): Promise<void> {
    const { runDir, checkpointIndex } = this;
    const path = join(
      runDir,
      RUN_FILES.checkpoints,
      checkpointName(++checkpointIndex.lastSerial, snapshot.position.step),
    );
    const owner = { ...this.confirmOwner(), metricEpochs: METRIC_EPOCHS };
    // After a power cut, run.json must be intact, and the log must be as long as the checkpoint says.
    const [file] = await Promise.all([
      encodeCheckpoint(snapshot, owner),
      syncIfPossible(join(runDir, RUN_FILES.record)),
      syncIfPossible(join(runDir, RUN_FILES.metrics)),
    ]);
    await writeDurably(path, file);

    const all = [...checkpointIndex.kept, { path, valid: snapshot.valid, provisional: snapshot.provisional }];
    checkpointIndex.kept = worthKeeping(all);
    for (const old of all) if (!checkpointIndex.kept.includes(old)) await whenFree(() => rm(old.path, { force: true }));
  }
}
