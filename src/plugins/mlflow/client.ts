// Requests to MLflow's REST API. Every failure is an MlflowError whose message is free of credentials.

import { request as httpsRequest } from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { messageOf } from '../../index.js';
import { attempt } from '../support.js';
import type { Server } from './server.js';

export class MlflowError extends Error {
  /** `unavailable` and `timeout` may pass, `invalid` concerns one request's content, and `refused` concerns them all. */
  constructor(
    readonly kind: 'unavailable' | 'timeout' | 'invalid' | 'refused',
    message: string,
    readonly remedy = 'Check `url` and the server.',
    /** MLflow's `error_code`. */
    readonly code?: string,
  ) {
    super(message);
  }
}

interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body?: Uint8Array;
  signal: AbortSignal;
}

type HttpResponse = { status: number; text: string };

const API = '/api/2.0/mlflow';
const ARTIFACTS_API = '/api/2.0/mlflow-artifacts/artifacts';
/** A request's timeout grows by a second for this many bytes. */
const BYTES_PER_SECOND = 100_000;
const MAX_DETAIL_LENGTH = 200;
const LOG_IN = 'Set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.';

export class Client {
  hasAnswered = false;
  readonly #inFlight = new Set<AbortController>();
  #aborted = false;

  constructor(readonly server: Server) {}

  get<Answer>(path: string, query: Record<string, string>): Promise<Answer> {
    const url = this.#urlOf(`${this.server.address}${API}/${path}`);
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    return this.#call('GET', url);
  }

  post<Answer>(path: string, body: object): Promise<Answer> {
    return this.#call('POST', this.#urlOf(`${this.server.address}${API}/${path}`), Buffer.from(JSON.stringify(body)));
  }

  /** `path` is relative to the run's `artifactUri`. */
  async upload(artifactUri: string, path: string, bytes: Uint8Array): Promise<void> {
    const url = this.#urlOf(`${this.#artifactRoot(artifactUri)}/${path.split('/').map(encodeURIComponent).join('/')}`);
    await this.#send('PUT', url, bytes);
  }

  /** Fails the requests in flight, and all later ones. */
  abort(): void {
    this.#aborted = true;
    for (const request of this.#inFlight) request.abort();
  }

  #artifactRoot(artifactUri: string): string {
    const [, host, path] = /^mlflow-artifacts:(?:\/\/([^/]*))?(\/.*)$/.exec(artifactUri) ?? [];
    if (path !== undefined) {
      const base = new URL(this.server.address);
      if (host) base.host = host;
      return base.href.replace(/\/$/, '') + ARTIFACTS_API + path;
    }
    if (/^https?:\/\/[^@]*$/.test(artifactUri) && URL.canParse(artifactUri)) return artifactUri;
    const remedy = 'Use an experiment that was created while the server ran with --serve-artifacts.';
    throw new MlflowError('refused', "the experiment's artifacts are not stored through the server", remedy);
  }

  /** Credentials go only to the server that the user named, even if it keeps its artifacts on another. */
  #isOwn(url: URL): boolean {
    return url.origin === new URL(this.server.address).origin;
  }

  #urlOf(address: string): URL {
    const url = new URL(address);
    if (this.#isOwn(url)) url.search = this.server.query;
    return url;
  }

  async #call<Answer>(method: string, url: URL, body?: Uint8Array): Promise<Answer> {
    const answer = objectIn(await this.#send(method, url, body));
    if (!answer) throw new MlflowError('refused', "its answer is not MLflow's");
    return answer as Answer;
  }

  async #send(method: string, url: URL, body?: Uint8Array): Promise<string> {
    const { server } = this;
    const type = method === 'PUT' ? 'application/octet-stream' : 'application/json';
    const headers = { ...(this.#isOwn(url) && server.headers), ...(body && { 'content-type': type }) };
    const controller = new AbortController();
    const seconds = server.timeoutSeconds + (body?.length ?? 0) / BYTES_PER_SECOND;
    const timer = setTimeout(() => controller.abort(), 1000 * seconds);
    this.#inFlight.add(controller);
    if (this.#aborted) controller.abort();
    let response: HttpResponse;
    try {
      const request = { method, headers, body, signal: controller.signal };
      response = await (server.tls && url.protocol === 'https:'
        ? withTls(url, request, server.tls)
        : plain(url, request));
    } catch (error) {
      if (controller.signal.aborted) throw new MlflowError('timeout', 'it did not answer in time');
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      const remedy = /CERT|SIGNATURE/.test(`${cause.code}`) ? 'Check MLFLOW_TRACKING_SERVER_CERT_PATH.' : undefined;
      throw new MlflowError('unavailable', this.#redact(cause.code ?? messageOf(cause)), remedy);
    } finally {
      clearTimeout(timer);
      this.#inFlight.delete(controller);
    }
    this.hasAnswered = true;
    if (response.status >= 300) throw this.#errorOf(response);
    return response.text;
  }

  #errorOf({ status, text }: HttpResponse): MlflowError {
    if (status < 400)
      return new MlflowError('refused', `it redirects, with status ${status}`, 'Give `url` the final address.');
    const { error_code: code, message } = objectIn(text) ?? {};
    // MLflow's check of the Host header answers in plain text. A proxy's page of HTML is left out.
    const detail = typeof message === 'string' ? message : /^\s*[<{]/.test(text) ? '' : text;
    const shown = this.#redact(detail).replace(/\s+/g, ' ').trim().slice(0, MAX_DETAIL_LENGTH);
    const isBusy = status >= 500 || status === 408 || status === 429;
    const kind = isBusy ? 'unavailable' : status === 400 || status === 413 ? 'invalid' : 'refused';
    const remedy = status === 401 || status === 403 ? LOG_IN : undefined;
    return new MlflowError(kind, `status ${status}${shown && `: ${shown}`}`, remedy, String(code));
  }

  #redact(text: unknown): string {
    return this.server.secrets.reduce((shown, secret) => shown.replaceAll(secret, '***'), String(text));
  }
}

function objectIn(text: string): Record<string, unknown> | undefined {
  const json = attempt(() => JSON.parse(text));
  return typeof json === 'object' && json !== null ? json : undefined;
}

/** A redirect is not followed, because it would turn a POST into a GET, and often leads to a login page. */
async function plain(url: URL, request: HttpRequest): Promise<HttpResponse> {
  const response = await fetch(url, { ...(request as RequestInit), redirect: 'manual' });
  return { status: response.status, text: await response.text() };
}

/** fetch takes no certificates. */
function withTls(url: URL, { body, ...options }: HttpRequest, tls: Server['tls']): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    httpsRequest(url, { ...options, ...tls }, (response) => {
      readText(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), reject);
    })
      .on('error', reject)
      .end(body);
  });
}
