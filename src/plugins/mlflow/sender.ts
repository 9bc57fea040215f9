// Sends a run's backlog in the background, one request at a time. No hook waits for it until the run ends.

import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../index.js';
import { waitAtMost } from '../support.js';
import { imageFiles, modelFiles, type Upload } from './artifacts.js';
import type { Backlog } from './backlog.js';
import { Client, MlflowError } from './client.js';
import type { ParentRun } from './parent-run.js';
import { type Experiment, type Identity, openRun, pageOf, type RemoteRun, type Status, setStatus } from './runs.js';
import type { Server } from './server.js';

export interface Destination {
  server: Server;
  experiment: Experiment;
  identity: Identity;
  parent?: ParentRun;
  onOpen?(page: string): void;
}

export interface Ending {
  status: Status;
  /** The run folder, if its model is to be uploaded. */
  modelOf?: string;
  waitSeconds: number;
}

/** In milliseconds. */
const SEND_EVERY = 1000;
const RETRY = { first: 200, longest: 30_000 };
const STATUS_WAIT = 2000;
const SILENT_SERVER_WAIT = 1000;
/** After this many failures in a row the user is warned, and a run that has ended gives up. */
const ATTEMPTS = 3;

/** The servers that never answered the last run. A sweep then does not wait in full after every trial. */
const silentServers = new Set<string>();

export class Sender {
  readonly #client: Client;
  /** Aborts when the run ends, to cut a pause short. */
  readonly #wake = new AbortController();
  readonly #warned = new Set<string>();
  readonly #work: Promise<MlflowError | undefined>;
  #run?: RemoteRun;
  #ending?: Ending;
  #failures = 0;
  /** Since the last upload that succeeded. */
  #uploadAttempts = 0;
  /** The runs that still need their final status. */
  #toEnd?: [RemoteRun, Status][];

  constructor(
    private readonly destination: Destination,
    private readonly backlog: Backlog,
    private readonly warn: (message: string) => void,
  ) {
    this.#client = new Client(destination.server);
    this.#work = this.#sendUntilEnd();
  }

  /** Never rejects. */
  async close(ending: Ending): Promise<void> {
    const { server } = this.destination;
    const client = this.#client;
    this.#ending = { ...ending };
    this.#wake.abort();
    const deadline = performance.now() + 1000 * ending.waitSeconds;
    const wasSilent = silentServers.has(server.address);
    if (wasSilent) await waitAtMost(Math.min(SILENT_SERVER_WAIT, 1000 * ending.waitSeconds), this.#work);
    const patience = wasSilent && !client.hasAnswered ? 0 : Math.max(0, deadline - performance.now());
    const inTime = await waitAtMost(patience, this.#work);
    client.abort();
    const timeout = new MlflowError('timeout', 'it did not answer in time');
    const failure = inTime ? await this.#work : timeout;
    if (failure?.kind === 'timeout' && !client.hasAnswered) silentServers.add(server.address);
    else silentServers.delete(server.address);
    if (!failure) return;

    if (!inTime && client.hasAnswered) {
      const problem = `MLflow at ${server.address} did not store everything within ${ending.waitSeconds} seconds`;
      this.warn(`${problem}, so its run is incomplete. Raise \`waitSeconds\`, or log fewer metrics.`);
    } else this.#warnOfOutage(failure);
    // Even an incomplete run should not be shown as running.
    const lastClient = new Client(server);
    const updates = this.#runsToEnd(ending).map(([run, status]) => setStatus(lastClient, run, status));
    await waitAtMost(STATUS_WAIT, Promise.allSettled(updates));
    lastClient.abort();
  }

  /** Resolves once the run has ended, with the failure that made it give up, if any. */
  async #sendUntilEnd(): Promise<MlflowError | undefined> {
    for (;;) {
      const ending = this.#ending;
      try {
        await this.#sendBacklog();
        if (!ending) await this.#pause(SEND_EVERY);
        else return await this.#sendStatus(ending);
      } catch (cause) {
        const error = asMlflowError(cause);
        const mayPass = error.kind === 'unavailable' || error.kind === 'timeout';
        const isLasting = ++this.#failures >= ATTEMPTS || error.kind !== 'unavailable';
        // A failure that began before the end of the run is tried once more, unless the server is hanging.
        if (this.#ending && (error.kind === 'timeout' || (ending && isLasting))) return error;
        if (isLasting) this.#warnOfOutage(error);
        const delay = Math.min(RETRY.first * 2 ** (this.#failures - 1), RETRY.longest);
        // Repeating a wrong password could lock the account, so a refusal waits for the end of the run.
        await (ending ? sleep(delay) : this.#pause(mayPass ? delay : 2 ** 31 - 1));
      }
    }
  }

  #pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.#wake.signal, ref: false }).catch(() => undefined);
  }

  /** Takes turns between metrics and files, so that a stream of one cannot hold up the other. */
  async #sendBacklog(): Promise<void> {
    this.#run ??= await this.#open();
    const run = this.#run;
    for (let isBehind = true; isBehind; ) {
      await this.#sendBatch(run);
      await this.#sendModel(run);
      await this.#sendImage(run);
      isBehind = this.#ending ? !this.backlog.isEmpty : this.backlog.fillsBatch || this.backlog.images.length > 0;
    }
  }

  async #open(): Promise<RemoteRun> {
    const { identity, experiment, onOpen } = this.destination;
    const client = this.#client;
    const parent = await this.destination.parent?.open(client);
    const place = parent ? { id: parent.info.experiment_id } : experiment;
    const run = await openRun(client, identity, place, parent?.info.run_id);
    this.backlog.skipStored(run.data?.params ?? [], run.data?.metrics ?? []);
    this.#succeed();
    onOpen?.(pageOf(client, parent ?? run));
    return run;
  }

  async #sendBatch({ info }: RemoteRun): Promise<void> {
    const batch = this.backlog.nextBatch();
    if (!batch) return;
    const request = this.#client.post('runs/log-batch', { run_id: info.run_id, ...batch });
    await this.#dropOn(['invalid'], 'some metrics or parameters', request);
    this.backlog.confirmBatch();
  }

  async #sendModel(run: RemoteRun): Promise<void> {
    const ending = this.#ending;
    if (ending?.modelOf === undefined) return;
    await this.#upload(run, 'the model', modelFiles(ending.modelOf));
    ending.modelOf = undefined;
  }

  async #sendImage(run: RemoteRun): Promise<void> {
    const { images } = this.backlog;
    const [image] = images;
    if (!image) return;
    await this.#upload(run, 'an image', imageFiles(image, run.info.start_time ?? 0));
    // The backlog may have dropped it meanwhile.
    if (images[0] === image) images.shift();
  }

  #upload({ info }: RemoteRun, what: string, files: Promise<Upload[]>): Promise<void> {
    const upload = async (): Promise<void> => {
      for (const { path, bytes } of await files) await this.#client.upload(info.artifact_uri ?? '', path, bytes);
      this.#uploadAttempts = 0;
    };
    // A server whose artifact store is broken still takes metrics, so its uploads are not retried for ever.
    const isLastAttempt = ++this.#uploadAttempts >= ATTEMPTS;
    return this.#dropOn(isLastAttempt ? ['invalid', 'refused', 'unavailable'] : ['invalid', 'refused'], what, upload());
  }

  /** Failures of these kinds would only recur, so they cause a warning in place of a retry. */
  async #dropOn(kinds: MlflowError['kind'][], what: string, request: Promise<unknown>): Promise<void> {
    try {
      await request;
    } catch (cause) {
      const { kind, message, remedy } = asMlflowError(cause);
      if (!kinds.includes(kind)) throw cause;
      this.#warnOnce(
        what,
        `MLflow at ${this.destination.server.address} did not store ${what} (${message}). ${remedy}`,
      );
    }
    this.#succeed();
  }

  async #sendStatus(ending: Ending): Promise<undefined> {
    const runs = this.#runsToEnd(ending);
    while (runs.length > 0) {
      await setStatus(this.#client, ...runs[0]);
      runs.shift();
      this.#succeed();
    }
  }

  #runsToEnd({ status }: Ending): [RemoteRun, Status][] {
    if (this.#toEnd) return this.#toEnd;
    const { parent } = this.destination;
    this.#toEnd = this.#run ? [[this.#run, status]] : [];
    const parentStatus = parent?.leave(status);
    if (parentStatus && parent?.remote) this.#toEnd.push([parent.remote, parentStatus]);
    return this.#toEnd;
  }

  #succeed(): void {
    this.#failures = 0;
    this.#warned.delete('outage');
  }

  #warnOfOutage({ message, remedy }: MlflowError): void {
    const problem = `Cannot log to MLflow at ${this.destination.server.address} (${message})`;
    const outlook = this.#ending ? 'its run is missing or incomplete' : 'its run may be missing or incomplete';
    this.#warnOnce('outage', `${problem}, so ${outlook}. Training is not affected. ${remedy}`);
  }

  #warnOnce(topic: string, message: string): void {
    if (!this.#warned.has(topic)) this.warn(message);
    this.#warned.add(topic);
  }
}

/** Any other error is local, such as a model file that cannot be read. */
function asMlflowError(cause: unknown): MlflowError {
  return cause instanceof MlflowError ? cause : new MlflowError('refused', messageOf(cause));
}
