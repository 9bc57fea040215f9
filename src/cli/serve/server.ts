import { once } from 'node:events';
import type { Server } from 'node:http';
import { type AddressInfo, isIPv6, type Socket } from 'node:net';
import { createAdaptorServer, type HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { errnoOf, messageOf, refuseOption } from '../../engine/core/errors.js';
import type { SavedModel } from '../../engine/model/trained-model.js';
import type { Classifier } from './classifier.js';
import { pageRoutes } from './page.js';
import { type Limits, predictRoute } from './predict-route.js';

export interface ServerOptions extends Limits {
  host: string;
  port: number;
  page: boolean;
  onError(error: unknown): void;
}

/** Longer than the 60 seconds for which load balancers keep an idle connection, so that they close it first. */
const KEEP_ALIVE_MILLISECONDS = 65_000;
const SWEEP_MILLISECONDS = 50;
/** A refused client has this long to read its answer before its unfinished upload is cut off. */
const LINGER_MILLISECONDS = 1000;

/** `close` stops listening at once, and resolves when the requests in flight are answered. */
export async function startServer(
  model: SavedModel,
  classifier: Classifier,
  options: ServerOptions,
): Promise<{ url: string; close(): Promise<void> }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.post('/predict', predictRoute(classifier, model, options));
  app.get('/predict', (context) => context.json({ error: "POST a picture's bytes here." }, 405, { allow: 'POST' }));
  app.get('/healthz', (context) =>
    classifier.isHealthy()
      ? context.json({ status: 'ok' })
      : context.json({ error: "The model's worker has failed. Restart the server." }, 503),
  );
  app.get('/classes', (context) => context.json(model.classes));
  if (options.page) app.route('/', pageRoutes(model, options.host));
  app.notFound((context) => context.json({ error: "Not found. POST a picture's bytes to /predict." }, 404));
  app.onError((error, context) => {
    const { incoming } = context.env;
    if (!incoming.complete) setTimeout(() => incoming.complete || incoming.socket?.destroy(), LINGER_MILLISECONDS);
    if (error instanceof HTTPException) return context.json({ error: error.message }, error.status);
    options.onError(error);
    return context.json({ error: 'The server failed. Its log has the cause.' }, 500);
  });

  const server = createAdaptorServer({ fetch: app.fetch }) as Server;
  server.keepAliveTimeout = KEEP_ALIVE_MILLISECONDS;
  const { address, port } = await listen(server, options);
  server.on('error', options.onError);
  const silent = trackSilent(server);
  const reachable = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : address;
  return {
    url: `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${port}/`,
    async close() {
      const closed = once(server.close(), 'close');
      server.prependListener('request', (_, response) => response.setHeader('connection', 'close'));
      const sweep = setInterval(() => {
        server.closeIdleConnections();
        for (const socket of silent) socket.destroy();
      }, SWEEP_MILLISECONDS);
      const cutOff = setTimeout(() => server.closeAllConnections(), 1000 * options.timeout + LINGER_MILLISECONDS);
      await closed;
      clearInterval(sweep);
      clearTimeout(cutOff);
    },
  };
}

/** The connections that have not sent a request yet, as browsers open them in advance. Node does not count them as idle. */
function trackSilent(server: Server): Set<Socket> {
  const silent = new Set<Socket>();
  server.on('connection', (socket) => silent.add(socket.once('close', () => silent.delete(socket))));
  server.on('request', ({ socket }) => silent.delete(socket));
  return silent;
}

async function listen(server: Server, { host, port }: ServerOptions): Promise<AddressInfo> {
  try {
    await once(server.listen(port, host), 'listening');
    return server.address() as AddressInfo;
  } catch (cause) {
    if (errnoOf(cause) === 'EADDRINUSE')
      refuseOption(`Port ${port} is in use. Choose another --port, or 0 for a free one.`, cause);
    refuseOption(`Cannot listen on ${host}, port ${port} (${messageOf(cause)}). Check --host and --port.`, cause);
  }
}
