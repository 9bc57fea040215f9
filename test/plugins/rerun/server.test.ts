import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:http2';
import { createServer } from 'node:net';
import { rerun, serveRerun } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { StoreEncoder } from '#src/plugins/rerun/encoder/chunk.js';
import { DATA } from '#src/plugins/rerun/encoder/components.js';
import { isOwnHost } from '#src/plugins/rerun/server/routes.js';
import { ask, decode, READ_MESSAGES, readStream, unframe, upTo } from './recording.js';

const LOSS = '/metrics/train/loss/value';
const MIB = 2 ** 20;

async function started(options = { port: 0 }) {
  const server = await serveRerun(options);
  onTestFinished(() => server.close());
  return server;
}

/** Publishes a static row, and returns a function that publishes steps of a mebibyte each. */
function heavyRun(server) {
  const encoder = new StoreEncoder({ kind: 'recording', id: 'r' }, (message) => server.stream.publish(message));
  encoder.announce();
  encoder.log('/name', {}, DATA.TextLog.text.of('kept'));
  return (step) => encoder.log('/heavy', { step: [step] }, DATA.TextLog.text.of('x'.repeat(MIB)));
}

describe('the stream', () => {
  test('reaches a browser and a native viewer at once, on one port, and ends cleanly', async () => {
    const server = await started();
    const [web] = await once(request(server.pageUrl, { path: READ_MESSAGES, method: 'POST' }).end(), 'response');
    const session = connect(server.pageUrl).on('error', () => undefined);
    onTestFinished(() => session.destroy());
    const native = session.request({ ':method': 'POST', ':path': READ_MESSAGES }).end();
    const trailers = once(native, 'trailers');
    const [headers] = await once(native, 'response');
    const bodies = Promise.all([web, native].map(async (body) => unframe(Buffer.concat(await body.toArray()))));
    await playRun(rerun({ server }));
    server.stream.end();

    const [fromWeb, fromNative] = await bodies;
    expect(decode(fromWeb.messages).values(LOSS)).toEqual([2, 1, 0.5]);
    // A viewer that is behind gets its rows after all else, so the order may differ.
    const contents = ({ messages }) => messages.map(({ body }) => body.toString('base64')).sort();
    expect(contents(fromNative)).toEqual(contents(fromWeb));
    expect([web.headers['content-type'], fromWeb.trailer]).toEqual([
      'application/grpc-web+proto',
      'grpc-status: 0\r\n',
    ]);
    expect([headers['content-type'], (await trailers)[0]['grpc-status']]).toEqual(['application/grpc', '0']);
  });

  test('replays at most 64 MiB to a late joiner: the newest rows, and all static data', async () => {
    const server = await started();
    upTo(80).forEach(heavyRun(server));
    server.stream.end();
    const { body } = await ask(server.pageUrl, { path: READ_MESSAGES, method: 'POST' });
    const { messages } = unframe(body);
    expect(body.length).toBeLessThanOrEqual(64 * MIB);
    expect(messages[0].kind).toBe(1);
    expect(decode(messages).texts('/name')).toEqual(['kept']);
    expect(decode(messages).column('/heavy', 'step')).toEqual(upTo(80).slice(-63));
  });

  test('queues nothing for a stalled viewer, which later goes on from what is still held', async () => {
    const server = await started();
    const [stalled] = await once(request(server.pageUrl, { path: READ_MESSAGES, method: 'POST' }).end(), 'response');
    upTo(150).forEach(heavyRun(server));
    server.stream.end();
    expect(
      decode((await readStream(server.pageUrl)).messages)
        .column('/heavy', 'step')
        .at(-1),
    ).toBe(150);

    const steps = decode(unframe(Buffer.concat(await stalled.toArray())).messages).column('/heavy', 'step');
    expect(steps.slice(-63)).toEqual(upTo(150).slice(-63));
    expect(steps.length).toBeLessThan(100);
  });

  test('survives a viewer that leaves, and closes although one never reads', async () => {
    const server = await started();
    const join = async () => {
      const [response] = await once(request(server.pageUrl, { path: READ_MESSAGES, method: 'POST' }).end(), 'response');
      return response.on('error', () => undefined);
    };
    const [leaving] = [await join(), await join()];
    const publish = heavyRun(server);
    leaving.destroy();
    upTo(40).forEach(publish);
    expect((await ask(server.pageUrl)).status).toBe(200);
    await server.close();
    await expect(ask(server.pageUrl)).rejects.toThrow('ECONNREFUSED');
  });
});

describe('the server', () => {
  test('serves the viewer under a content security policy, and no other file', async () => {
    const { pageUrl } = await started();
    const page = await ask(pageUrl);
    expect(page.headers['content-security-policy']).toMatch(/^default-src 'self';.*connect-src 'self'$/);
    expect(page.body.toString()).toContain('WebViewer');
    const types = {
      '/index.js': 'text/javascript',
      '/re_viewer': 'text/javascript',
      '/re_viewer_bg.wasm': 'application/wasm',
    };
    for (const [path, type] of Object.entries(types)) {
      const { status, headers } = await ask(pageUrl, { path, method: 'HEAD' });
      expect([status, headers['content-type']]).toEqual([200, type]);
      expect((await ask(pageUrl, { path, headers: { 'if-none-match': headers.etag } })).status).toBe(304);
    }
    for (const path of ['/package.json', '/../package.json', '/index.ts', '/%2e%2e/', READ_MESSAGES]) {
      expect((await ask(pageUrl, { path })).status).toBe(404);
    }
  });

  test('refuses a foreign Host header, but not a forwarded port', async () => {
    const { pageUrl } = await started();
    const statusFor = async (host) => (await ask(pageUrl, { headers: { host } })).status;
    for (const host of ['localhost:1234', '127.0.0.1', '[::1]:9876']) expect(await statusFor(host)).toBe(200);
    for (const host of ['example.test', '127.0.0.1.example.test', 'localhost@example.test', '192.0.2.1']) {
      expect(await statusFor(host)).toBe(403);
    }
    expect(isOwnHost('192.0.2.1:9876', '0.0.0.0')).toBe(true);
    expect(isOwnHost('example.test:9876', '0.0.0.0')).toBe(false);
  });

  test("lets no other origin read but Rerun's hosted viewer", async () => {
    const server = await started();
    server.stream.end();
    const from = (origin, method) => ask(server.pageUrl, { path: READ_MESSAGES, method, headers: { origin } });
    const preflight = await from('https://app.rerun.io', 'OPTIONS');
    expect(preflight.status).toBe(204);
    expect(preflight.headers['access-control-allow-headers']).toBe('content-type,x-grpc-web');
    expect((await from('https://rerun.io', 'POST')).headers['access-control-allow-origin']).toBe('https://rerun.io');
    expect((await from(new URL(server.pageUrl).origin, 'POST')).status).toBe(200);
    for (const origin of ['https://rerun.io.example.test', 'http://rerun.io', 'null', 'http://127.0.0.1:1']) {
      const { status, headers } = await from(origin, 'POST');
      expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
    }
  });

  test('falls back to a free loopback port if the default is taken, but refuses a taken explicit port', async () => {
    // If the port is taken already, that serves as well.
    const squatter = createServer().listen(9876, '127.0.0.1');
    onTestFinished(() => void squatter.close());
    await once(squatter, 'listening').catch(() => undefined);
    const server = await started({});
    const { hostname, port } = new URL(server.pageUrl);
    expect(hostname).toBe('127.0.0.1');
    expect(port).not.toBe('9876');
    expect(server.streamUrl).toBe(`rerun+http://127.0.0.1:${port}/proxy`);
    expect(server.hostedViewerUrl).toBe(
      `https://rerun.io/viewer/version/0.31.1/?url=rerun%2Bhttp%3A%2F%2F127.0.0.1%3A${port}%2Fproxy`,
    );
    await expect(serveRerun({ port: Number(port) })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining('is in use'),
    });
  });
});
