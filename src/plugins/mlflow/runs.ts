// Finds or creates MLflow's experiment and runs. MLflow chooses a run's id, so a file in the run folder records it. If the
// process is killed before that file is written, a tag with our own id finds the run.

import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { readJsonFile } from '../../index.js';
import { attempt } from '../support.js';
import { type Client, MlflowError } from './client.js';
import { keyOf, pairOf } from './limits.js';

const LINK_FILE = 'mlflow.json';
const ID_TAG = 'mnist-train.id';
const MAX_NAME_LENGTH = 250;

export type Experiment = { name: string } | { id: string };
export type Status = 'RUNNING' | 'FINISHED' | 'FAILED' | 'KILLED';

export interface RemoteRun {
  info: { run_id: string; experiment_id: string; artifact_uri?: string; start_time?: number; lifecycle_stage?: string };
  /** `metrics` has the latest point of each series. */
  data?: { params?: { key: string }[]; metrics?: { key: string; step?: number | string }[] };
}

/** A run or a sweep of ours. */
export interface Identity {
  id: string;
  name: string;
  dir?: string;
  /** Whether MLflow may have it already. It is set once a request to create it has been sent. */
  mayExist: boolean;
}

/** A run that MLflow already has is set running again, and stays in its experiment. */
export async function openRun(
  client: Client,
  identity: Identity,
  experiment: Experiment,
  parentId?: string,
): Promise<RemoteRun> {
  let run = await linkedRun(client, identity);
  if (!run) {
    const experimentId = await openExperiment(client, experiment);
    run = identity.mayExist ? await taggedRun(client, identity, experimentId) : undefined;
    if (!run) return link(client, identity, await createRun(client, identity, experimentId, parentId));
  }
  await setStatus(client, run, 'RUNNING');
  return link(client, identity, run);
}

export async function setStatus(client: Client, { info }: RemoteRun, status: Status): Promise<void> {
  await client.post('runs/update', {
    run_id: info.run_id,
    status,
    ...(status !== 'RUNNING' && { end_time: Date.now() }),
  });
}

export function pageOf({ server }: Client, { info }: RemoteRun): string {
  return `${server.address}/#/experiments/${encodeURIComponent(info.experiment_id)}/runs/${encodeURIComponent(info.run_id)}`;
}

async function openExperiment(client: Client, experiment: Experiment): Promise<string> {
  type Found = { experiment?: { experiment_id: string; lifecycle_stage?: string } };
  const refusal = (problem: string, remedy: string) =>
    new MlflowError(
      'refused',
      `the experiment ${'id' in experiment ? experiment.id : experiment.name} ${problem}`,
      remedy,
    );
  const find = async (): Promise<string | undefined> => {
    const request =
      'id' in experiment
        ? client.get<Found>('experiments/get', { experiment_id: experiment.id })
        : client.get<Found>('experiments/get-by-name', { experiment_name: experiment.name });
    const found = (await unless('RESOURCE_DOES_NOT_EXIST', request))?.experiment;
    if (found?.lifecycle_stage === 'deleted') throw refusal('was deleted', 'Restore it, or set another `experiment`.');
    return found?.experiment_id;
  };
  let id = await find();
  if (id === undefined && 'name' in experiment) {
    const creation = client.post<Found['experiment']>('experiments/create', experiment);
    // Another run may create it first.
    id = (await unless('RESOURCE_ALREADY_EXISTS', creation))?.experiment_id ?? (await find());
  }
  if (id === undefined) throw refusal('does not exist', 'Correct MLFLOW_EXPERIMENT_ID, or set `experiment`.');
  return id;
}

async function linkedRun(client: Client, { dir }: Identity): Promise<RemoteRun | undefined> {
  const runId = dir === undefined ? undefined : attempt(() => Object(readJsonFile(join(dir, LINK_FILE))).runId);
  if (typeof runId !== 'string') return undefined;
  const found = await unless('RESOURCE_DOES_NOT_EXIST', client.get<{ run?: RemoteRun }>('runs/get', { run_id: runId }));
  return found?.run?.info.lifecycle_stage === 'deleted' ? undefined : found?.run;
}

async function taggedRun(client: Client, { id }: Identity, experimentId: string): Promise<RemoteRun | undefined> {
  const query = { experiment_ids: [experimentId], filter: `tags.\`${ID_TAG}\` = '${keyOf(id)}'`, max_results: 1 };
  return (await client.post<{ runs?: RemoteRun[] }>('runs/search', query)).runs?.[0];
}

async function createRun(
  client: Client,
  identity: Identity,
  experimentId: string,
  parentId?: string,
): Promise<RemoteRun> {
  const user = attempt(() => userInfo().username);
  const tags = {
    [ID_TAG]: keyOf(identity.id),
    'mlflow.source.name': 'mnist-train',
    'mlflow.source.type': 'LOCAL',
    'mlflow.user': user,
    'mlflow.parentRunId': parentId,
  };
  identity.mayExist = true;
  const { run } = await client.post<{ run?: RemoteRun }>('runs/create', {
    experiment_id: experimentId,
    run_name: [...identity.name].slice(0, MAX_NAME_LENGTH).join(''),
    user_id: user,
    start_time: Date.now(),
    tags: Object.entries(tags).flatMap(([key, value]) => (value === undefined ? [] : pairOf(key, value))),
  });
  if (!run?.info?.run_id) throw new MlflowError('refused', "its answer is not MLflow's");
  return run;
}

/** A file that cannot be written does little harm, because the tag remains. */
function link(client: Client, { dir }: Identity, run: RemoteRun): RemoteRun {
  const text = `${JSON.stringify({ runId: run.info.run_id, page: pageOf(client, run) }, null, 2)}\n`;
  if (dir !== undefined) attempt(() => writeFileSync(join(dir, LINK_FILE), text));
  return run;
}

/** Resolves with undefined if MLflow answers with the error `code`. */
async function unless<Answer>(code: string, request: Promise<Answer>): Promise<Answer | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof MlflowError && error.code === code) return undefined;
    throw error;
  }
}
