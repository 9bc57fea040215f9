// Process 0 is the leader, and sends requests to each process's agent. The others serve requests until it sends the
// outcome.
import { type ErrorCode, MnistTrainError, messageOf } from '../core/errors.js';
import { type LocalInput, ProcessAgent, type ProcessStatus } from './process-agent.js';
import { World } from './world.js';

type Method = 'greet' | 'load' | 'start' | 'watch' | 'run' | 'logits' | 'close';
type ArgumentOf<Name extends Method> = Parameters<ProcessAgent[Name]>[0];
type ResultOf<Name extends Method> = Awaited<ReturnType<ProcessAgent[Name]>>;

type Settled = { value?: unknown; error?: { code: ErrorCode; message: string } };
type Request = { method: Method; argument: unknown; isTogether: boolean } | { ending: Settled };
type Answer = Settled & { status: ProcessStatus };

export interface Asking {
  /** The request is a collective operation, so if one process fails, all must exit. */
  isTogether?: boolean;
  onStatus?(status: ProcessStatus): void;
}

export class Cluster {
  /** Indexed by process. */
  greetings: ResultOf<'greet'>[] = [];
  readonly agent: ProcessAgent;

  constructor(readonly world: World) {
    this.agent = new ProcessAgent({}, world.mpi.path);
  }

  get processes(): number[] {
    return [...Array(this.world.count).keys()];
  }

  /** A process serves one request at a time. While this process's workers run, only they may call MPI. */
  async ask<Name extends Method>(
    processes: number[],
    method: Name,
    argumentFor: (place: number) => ArgumentOf<Name>,
    { isTogether = false, onStatus }: Asking = {},
  ): Promise<ResultOf<Name>[]> {
    const { mailbox } = this.world;
    await Promise.all(
      processes.map(
        (peer, place) => peer > 0 && mailbox.send(peer, { method, argument: argumentFor(place), isTogether }),
      ),
    );
    const own = processes[0] === 0 ? await settle(() => this.agent[method](argumentFor(0) as never)) : undefined;
    if (own?.error && isTogether) {
      this.world.break();
      throw errorOf(own.error);
    }
    const answers = await Promise.all(
      processes.map((peer) => (peer > 0 ? mailbox.receive<Answer>(peer) : (own as Settled))),
    );
    for (const answer of answers) if ('status' in answer) onStatus?.(answer.status as ProcessStatus);
    const failed = answers.findIndex(({ error }) => error);
    const { error } = answers[failed] ?? {};
    if (!error) return answers.map(({ value }) => value as ResultOf<Name>);
    const peer = processes[failed];
    throw errorOf(error, peer > 0 ? `Process ${peer}, on ${this.greetings[peer]?.machine}: ` : '');
  }
}

export async function inCluster<Result>(own: LocalInput, lead: (cluster: Cluster) => Promise<Result>): Promise<Result> {
  const world = World.enter();
  try {
    return await (world.index === 0 ? leading(world, lead) : following<Result>(world, own));
  } finally {
    world.leave();
  }
}

async function leading<Result>(world: World, lead: (cluster: Cluster) => Promise<Result>): Promise<Result> {
  const cluster = new Cluster(world);
  const outcome = (async () => {
    cluster.greetings = await cluster.ask(cluster.processes, 'greet', () => undefined);
    checkVersions(cluster.greetings);
    return lead(cluster);
  })();
  const ending = await settle(() => outcome);
  await cluster.agent.threads.close();
  if (!world.isBroken)
    await Promise.all(cluster.processes.slice(1).map((peer) => world.mailbox.send(peer, { ending })));
  return outcome;
}

async function following<Result>(world: World, own: LocalInput): Promise<Result> {
  const agent = new ProcessAgent(own, world.mpi.path);
  for (;;) {
    const request = await world.mailbox.receive<Request>(0);
    if ('ending' in request) {
      await agent.threads.close();
      if (request.ending.error) throw errorOf(request.ending.error);
      return request.ending.value as Result;
    }
    const answer = await settle(() => agent[request.method](request.argument as never));
    if (answer.error && request.isTogether) {
      world.break();
      throw errorOf(answer.error, `Process ${world.index}: `);
    }
    await world.mailbox.send(0, { ...answer, status: agent.status() });
  }
}

function checkVersions(greetings: Cluster['greetings']): void {
  const [{ version: first }] = greetings;
  const peer = greetings.findIndex(({ version }) => version !== first);
  if (peer < 0) return;
  const { version, machine } = greetings[peer];
  throw new MnistTrainError(
    'INVALID_OPTION',
    `Process ${peer}, on ${machine}, has mnist-train ${version}, and process 0 has ${first}. Install the same version on every machine.`,
  );
}

/** Serializing an Error drops its code, so errors are sent as plain data. */
async function settle(work: () => unknown): Promise<Settled> {
  try {
    return { value: await work() };
  } catch (error) {
    return {
      error: { code: error instanceof MnistTrainError ? error.code : 'WORKER_FAILED', message: messageOf(error) },
    };
  }
}

function errorOf({ code, message }: NonNullable<Settled['error']>, opening = ''): MnistTrainError {
  return new MnistTrainError(code, opening + message);
}
