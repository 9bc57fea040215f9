import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest';

export const PYTHON = process.env.TELEMETRY_PYTHON;

export const TELEMETRY_TOOLS = {
  name: 'TensorBoard and the OTLP schema',
  found: PYTHON !== undefined,
  howToGet: 'run `. .ci/tools.sh` first, which needs micromamba',
};

/** Keeps these tests, and the commands they start, from reaching the developer's own collector, MLflow or proxy. */
export function withoutCollectorVariables() {
  beforeEach(() => {
    for (const name of Object.keys(process.env)) if (/^(OTEL|MLFLOW)_|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  });
  afterEach(() => void vi.unstubAllEnvs());
}

/** A collector on loopback that keeps each request, and answers with `status`, or never. */
export async function startCollector(status: number | 'never' = 200, answer: string | Uint8Array = '') {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    requests.push({ path: request.url, headers: request.headers, body });
    if (status !== 'never') response.writeHead(status).end(answer);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => {
    server.closeAllConnections();
    return new Promise<void>((resolve) => server.close(() => resolve()));
  };
  onTestFinished(close);
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, close };
}

export async function closedEndpoint() {
  const { endpoint, close } = await startCollector();
  await close();
  return endpoint;
}
