import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Plugin, RunInfo, RunOutcome } from '../contract.js';
import { MnistTrainError, messageOf } from '../errors.js';
import type { TrainedModel } from '../model/trained-model.js';
import { reportOf } from '../result.js';
import { packageVersion } from '../version.js';
import { metricsLog } from './metrics-log.js';
import { writeModel } from './model-files.js';
import { writeAtomically } from './write-atomically.js';

export const RUN_FORMAT = 1;

/** What a file manager leaves in a folder that is otherwise empty. */
const LITTER = ['.DS_Store', 'Thumbs.db', 'desktop.ini'];

/** The folder that a run writes: run.json, metrics.jsonl and model/. */
export class RunFolder {
  readonly metricsLog: Plugin;
  readonly #startedAt = new Date().toISOString();

  /** Of two runs that race for one folder, only one gets it. */
  static create(dir: string, run: RunInfo): RunFolder {
    const folder = new RunFolder(dir, run);
    try {
      if (existsSync(dir) && !statSync(dir).isDirectory()) throw new Error('it is a file');
      mkdirSync(dir, { recursive: true });
      const present = readdirSync(dir).filter((name) => !LITTER.includes(name));
      if (present.length > 0)
        throw new Error(present.includes('run.json') ? 'it holds an earlier run' : 'it is not empty');
      writeFileSync(join(dir, 'run.json'), folder.#record({ status: 'running' }), { flag: 'wx' });
    } catch (cause) {
      const message = `Cannot use ${dir} as the run folder: ${messageOf(cause)}. Give --out a new or empty folder.`;
      throw new MnistTrainError('INVALID_OPTION', message, { cause });
    }
    return folder;
  }

  private constructor(
    private readonly dir: string,
    private readonly run: RunInfo,
  ) {
    this.metricsLog = metricsLog(join(dir, 'metrics.jsonl'));
  }

  saveModel(model: TrainedModel): void {
    writeModel(join(this.dir, 'model'), model);
  }

  close(outcome: RunOutcome): void {
    const { error } = outcome;
    const ending = { ...reportOf(this.run, outcome), error: error && { code: error.code, message: error.message } };
    try {
      writeAtomically(join(this.dir, 'run.json'), this.#record(ending));
    } catch (writeError) {
      // The run's own failure, often the same full disk, is the one to report.
      throw error ?? writeError;
    }
  }

  #record(outcome: object): string {
    const { dir: _dir, options, ...run } = this.run;
    // A model or data that was given as an object cannot be stored.
    const { model, data } = options;
    const stored = {
      ...options,
      model: typeof model === 'string' ? model : null,
      data: typeof data === 'object' ? null : data,
    };
    const versions = { mnistTrain: packageVersion(), node: process.versions.node };
    const record = { format: RUN_FORMAT, startedAt: this.#startedAt, versions, ...run, options: stored, outcome };
    return `${JSON.stringify(record, null, 2)}\n`;
  }
}
