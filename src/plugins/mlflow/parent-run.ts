// The MLflow run that a sweep's trials are nested under.

import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { RunInfo } from '../../index.js';
import { attempt } from '../support.js';
import type { Client } from './client.js';
import { hashOf } from './limits.js';
import { type Experiment, type Identity, openRun, type RemoteRun, type Status } from './runs.js';

/** The parents that have a running child in this process. Trials run in parallel, and must not each create one. */
const inUse = new Map<string, ParentRun>();

export class ParentRun {
  remote?: RemoteRun;
  #opening?: Promise<RemoteRun>;
  #children = 0;
  #status: Status = 'FINISHED';

  /** The parent called `name`, or else the sweep whose folder holds the run. Each call needs a `leave`. */
  static join(run: RunInfo, name: string | undefined, address: string, experiment: Experiment): ParentRun | undefined {
    const identity = name === undefined ? sweepOf(run) : { id: hashOf(name), name, mayExist: true };
    if (!identity) return undefined;
    const key = JSON.stringify([address, experiment, identity.id]);
    const parent = inUse.get(key) ?? new ParentRun(key, identity, experiment);
    inUse.set(key, parent);
    parent.#children++;
    return parent;
  }

  private constructor(
    private readonly key: string,
    private readonly identity: Identity,
    private readonly experiment: Experiment,
  ) {}

  async open(client: Client): Promise<RemoteRun> {
    this.#opening ??= openRun(client, this.identity, this.experiment).catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    this.remote = await this.#opening;
    return this.remote;
  }

  /** Returns the parent's final status if that was its last running child. A trial's failure does not fail a sweep. */
  leave(childStatus: Status): Status | undefined {
    if (childStatus === 'KILLED') this.#status = childStatus;
    if (--this.#children > 0) return undefined;
    inUse.delete(this.key);
    return this.#status;
  }
}

function sweepOf({ dir: trial }: RunInfo): Identity | undefined {
  if (trial === undefined || !/^trial-\d+$/.test(basename(trial))) return undefined;
  const dir = dirname(trial);
  const file = join(dir, 'sweep.json');
  // The file is written once. Its time tells this sweep from an identical one that was in the folder before.
  const id = attempt(() => hashOf(`${statSync(file).mtimeMs} ${readFileSync(file, 'utf8')}`));
  return id === undefined ? undefined : { id, name: basename(dir), dir, mayExist: true };
}
