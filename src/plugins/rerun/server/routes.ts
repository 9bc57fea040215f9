// Routes and access checks, for HTTP/1.1 requests from browsers and HTTP/2 requests from Rerun's native viewer.

import { createReadStream, statSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { grpcFrame, type LiveStream } from './live-stream.js';
import type { ServerStatus } from './status.js';

const PAGE = 'dist/plugins/rerun/server/viewer.html';
const READ_MESSAGES = '/rerun.sdk_comms.v1alpha1.MessageProxyService/ReadMessages';
const GRPC_WEB_TRAILER = grpcFrame(0x80, Buffer.from('grpc-status: 0\r\n'));

const CONTENT_SECURITY_POLICY = [
  "default-src 'self'",
  "script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "connect-src 'self'",
].join('; ');

export type Handler = (request: IncomingMessage, response: ServerResponse) => void;

interface ServedFile {
  path: string;
  type: string;
}

export function routes(stream: LiveStream, status: ServerStatus, bind: string): Handler {
  const files = viewerFiles();
  return (request, response) => {
    const { method, headers } = request;
    const { origin } = headers;
    const host = String(headers[':authority'] ?? headers.host ?? '');
    const path = request.url?.split('?')[0] ?? '';
    const file = files.get(path);
    request.resume();
    response.setHeader('content-security-policy', CONTENT_SECURITY_POLICY);
    response.setHeader('x-content-type-options', 'nosniff');

    if (!isOwnHost(host, bind)) return refuse(response, 403, 'This server answers only to its own address.');
    if (origin !== undefined && origin !== `http://${host}`) {
      if (!isHostedViewer(origin)) return refuse(response, 403, 'Other sites may not read from this server.');
      response.setHeader('access-control-allow-origin', origin);
    }
    if (path === READ_MESSAGES && method === 'POST') sendStream(stream, request, response);
    else if (path === READ_MESSAGES && method === 'OPTIONS') allowPreflight(response);
    else if (path === '/status' && method === 'GET') sendJson(status.report(stream.recording), response);
    else if (file && (method === 'GET' || method === 'HEAD')) sendFile(file, request, response);
    else refuse(response, 404, 'Not found.');
  };
}

/** The only files that are served from disk. */
function viewerFiles(): Map<string, ServedFile> {
  const folder = viewerFolder();
  const page = fileURLToPath(new URL(PAGE, import.meta.resolve('mnist-train/package.json')));
  return new Map([
    ['/', { path: page, type: 'text/html; charset=utf-8' }],
    ['/index.js', { path: join(folder, 'index.js'), type: 'text/javascript' }],
    ['/re_viewer', { path: join(folder, 're_viewer.js'), type: 'text/javascript' }],
    ['/re_viewer_bg.wasm', { path: join(folder, 're_viewer_bg.wasm'), type: 'application/wasm' }],
  ]);
}

function viewerFolder(): string {
  return dirname(fileURLToPath(import.meta.resolve('@rerun-io/web-viewer')));
}

function sendStream(stream: LiveStream, request: IncomingMessage, response: ServerResponse): void {
  const native = request.httpVersionMajor === 2;
  response.writeHead(200, { 'content-type': native ? 'application/grpc' : 'application/grpc-web+proto' });
  if (!native) response.flushHeaders();
  const subscription = stream.subscribe({
    write: (bytes) => response.write(bytes),
    end() {
      if (native) response.addTrailers({ 'grpc-status': '0' });
      else response.write(GRPC_WEB_TRAILER);
      response.end();
    },
  });
  response.on('drain', subscription.resume).on('close', subscription.cancel).on('error', subscription.cancel);
}

function sendJson(value: unknown, response: ServerResponse): void {
  response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify(value));
}

function allowPreflight(response: ServerResponse): void {
  response.writeHead(204, {
    'access-control-allow-headers': 'content-type,x-grpc-web',
    'access-control-allow-private-network': 'true',
  });
  response.end();
}

function sendFile({ path, type }: ServedFile, request: IncomingMessage, response: ServerResponse): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) {
    refuse(response, 500, 'A file of the viewer is missing. Install mnist-train again.');
    return;
  }
  // The ETag lets the browser cache the 46 MB viewer and its compiled code.
  const etag = `"${stats.size}-${stats.mtimeMs}"`;
  const unchanged = request.headers['if-none-match'] === etag;
  const headers = { 'content-type': type, 'content-length': stats.size, 'cache-control': 'no-cache', etag };
  response.writeHead(unchanged ? 304 : 200, headers);
  if (unchanged || request.method === 'HEAD') response.end();
  else pipeline(createReadStream(path), response, () => undefined);
}

function refuse(response: ServerResponse, status: number, reason: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' });
  response.end(`${reason}\n`);
}

/** rerun.io/viewer shows the application that app.rerun.io serves. */
const HOSTED_VIEWER_ORIGINS = ['https://rerun.io', 'https://app.rerun.io'];
const HOST_HEADER = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/i;

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}

/**
 * Guards against DNS rebinding: only this machine's own host names are accepted.
 * The port is not compared, because a forwarded port has another number.
 */
export function isOwnHost(header: string, bind: string): boolean {
  const [, ipv6, name] = HOST_HEADER.exec(header) ?? [];
  const host = (ipv6 ?? name ?? '').toLowerCase();
  if (isLoopback(host) || host === bind.toLowerCase()) return true;
  return !isLoopback(bind) && (isIP(host) !== 0 || host === hostname().toLowerCase());
}

function isHostedViewer(origin: string): boolean {
  return HOSTED_VIEWER_ORIGINS.includes(origin);
}
