// A stand-in for MLflow's tracking server, which enforces the limits in its REST documentation. Like MLflow's file store,
// it keeps duplicate points.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { posix } from 'node:path';
import { onTestFinished } from 'vitest';

const refusal = (status: number, error_code: string, message: string) => ({ status, body: { error_code, message } });

function demand(condition: unknown, message: string) {
  if (!condition) throw refusal(400, 'INVALID_PARAMETER_VALUE', message);
}

function found(thing) {
  if (!thing) throw refusal(404, 'RESOURCE_DOES_NOT_EXIST', 'Not found');
  return thing;
}

function checkKey(key: string) {
  demand(/^[\p{L}\p{N}_\-. /]+$/u.test(key) && Buffer.byteLength(key) <= 250, `Invalid name ${key}`);
  demand(posix.normalize(key) === key && !/^(\.\.|\/|\.$)|\/$/.test(key), `Invalid path ${key}`);
}

function checkPair({ key, value }, maxBytes: number) {
  checkKey(key);
  demand(typeof value === 'string' && Buffer.byteLength(value) <= maxBytes, `Invalid value of ${key}`);
}

const pairs = (object) => Object.entries(object).map(([key, value]) => ({ key, value }));

/**
 * `mock.intercept(request)` may return a `{ status, body, headers }` to answer with, 'hang', or 'lose' to handle the
 * request and then drop the connection.
 */
export async function startMlflow({ prefix = '', tls = undefined, artifactRoot = 'mlflow-artifacts:' } = {}) {
  const experiments = [{ experiment_id: '0', name: 'Default', lifecycle_stage: 'active' }];
  const runs = [];
  const files = new Map<string, Buffer>();
  const requests = [];

  const runOf = (id: string) => found(runs.find(({ info }) => info.run_id === id));
  const activeRun = (id: string) => {
    demand(runOf(id).info.lifecycle_stage === 'active', 'The run is deleted');
    return runOf(id);
  };
  const shown = ({ info, params, tags, points }) => {
    const latest = new Map(points.toSorted((a, b) => a.step - b.step).map((point) => [point.key, point]));
    return { info, data: { params: pairs(params), tags: pairs(tags), metrics: [...latest.values()] } };
  };
  const routes = {
    'GET experiments/get': ({ experiment_id }) => ({
      experiment: found(experiments.find((it) => it.experiment_id === experiment_id)),
    }),
    'GET experiments/get-by-name': ({ experiment_name }) => ({
      experiment: found(experiments.find(({ name }) => name === experiment_name)),
    }),
    'POST experiments/create'({ name }) {
      if (experiments.some((it) => it.name === name)) throw refusal(400, 'RESOURCE_ALREADY_EXISTS', 'It exists');
      experiments.push({ experiment_id: String(experiments.length), name, lifecycle_stage: 'active' });
      return { experiment_id: String(experiments.length - 1) };
    },
    'POST runs/create'({ experiment_id, run_name, start_time, tags }) {
      found(experiments[experiment_id]);
      const run_id = randomUUID().replaceAll('-', '');
      const artifact_uri = `${artifactRoot}/${experiment_id}/${run_id}/artifacts`;
      const state = { status: 'RUNNING', lifecycle_stage: 'active' };
      const info = { run_id, experiment_id, run_name, start_time, artifact_uri, ...state };
      for (const tag of tags) checkPair(tag, 5000);
      runs.push({ info, params: {}, tags: Object.fromEntries(tags.map((it) => [it.key, it.value])), points: [] });
      return { run: shown(runs.at(-1)) };
    },
    'GET runs/get': ({ run_id }) => ({ run: shown(runOf(run_id)) }),
    'POST runs/search'({ experiment_ids, filter }) {
      const [, key, value] = /^tags\.`(.+)` = '([^']*)'$/.exec(filter);
      const active = runs.filter(({ info }) => info.lifecycle_stage === 'active');
      const matches = active.filter(
        (run) => experiment_ids.includes(run.info.experiment_id) && run.tags[key] === value,
      );
      return matches.length > 0 ? { runs: matches.map(shown) } : {};
    },
    'POST runs/update'({ run_id, ...changes }) {
      return { run_info: Object.assign(activeRun(run_id).info, changes) };
    },
    'POST runs/log-batch'({ run_id, metrics = [], params = [], tags = [] }, bytes: Buffer) {
      const run = activeRun(run_id);
      demand(bytes.length <= 1e6 && metrics.length + params.length + tags.length <= 1000, 'The batch is too large');
      demand(params.length <= 100 && tags.length <= 100, 'Too many parameters or tags');
      for (const tag of tags) checkPair(tag, 5000);
      for (const param of params) checkPair(param, 6000);
      for (const { key, value } of params) demand((run.params[key] ?? value) === value, `${key} cannot be changed`);
      for (const { key, value, step, timestamp } of metrics) {
        checkKey(key);
        demand(typeof value === 'number' && [step, timestamp].every(Number.isInteger), `Invalid point of ${key}`);
      }
      for (const { key, value } of params) run.params[key] = value;
      for (const { key, value } of tags) run.tags[key] = value;
      run.points.push(...metrics);
      return {};
    },
  };

  const handle = ({ method, path, query, bytes }) => {
    const [, file] = path.split('/api/2.0/mlflow-artifacts/artifacts/');
    if (method === 'PUT' && file) return void files.set(decodeURIComponent(file), bytes);
    const route = routes[`${method} ${path.replace(`${prefix}/api/2.0/mlflow/`, '')}`];
    if (!route) throw refusal(404, 'ENDPOINT_NOT_FOUND', path);
    return route(method === 'GET' ? query : JSON.parse(bytes), bytes);
  };
  const listen = async (incoming, response) => {
    const { pathname: path, searchParams } = new URL(incoming.url, 'http://127.0.0.1');
    const bytes = await incoming.toArray().then(Buffer.concat, () => undefined);
    if (!bytes) return;
    const { method, headers } = incoming;
    const request = { method, headers, path, query: Object.fromEntries(searchParams), bytes };
    requests.push(request);
    const intercepted = await mock.intercept?.(request);
    if (intercepted === 'hang') return;
    let answer = intercepted;
    try {
      if (!answer?.status) answer = { status: 200, body: handle(request) };
    } catch (error) {
      answer = error;
    }
    if (intercepted === 'lose') return response.destroy();
    const { status, body = {} } = answer;
    response.writeHead(status, answer.headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  };
  const server = (tls ? createTlsServer(tls, listen) : createServer(listen)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });

  const mock = {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}${prefix}`,
    ...{ experiments, runs, files, requests },
    intercept: undefined,
    /** The [step, value] of each point, in the order of arrival. */
    history: (key: string, run = runs[0]) =>
      run.points.filter((point) => point.key === key).map(({ step, value }) => [step, value]),
    file: (path: string, { info } = runs[0]) => files.get(`${info.experiment_id}/${info.run_id}/artifacts/${path}`),
  };
  return mock;
}
