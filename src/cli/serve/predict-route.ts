// POST /predict, and its limits.

import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import type { Handler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { messageOf } from '../../engine/core/errors.js';
import { type FitOptions, framingFor } from '../../engine/images/fit.js';
import type { ImageProfile } from '../../engine/images/framing.js';
import type { Classifier } from './classifier.js';

export interface Limits {
  /** In megabytes. */
  maxBody: number;
  maxRequests: number;
  /** In seconds. */
  timeout: number;
}

export function predictRoute(
  classifier: Classifier,
  model: ImageProfile,
  { maxBody, maxRequests, timeout }: Limits,
): Handler<{ Bindings: HttpBindings }> {
  let inFlight = 0;
  return async (context) => {
    const options = optionsOf(context.req.query(), model);
    const { incoming } = context.env;
    if (incoming.headers['content-type']?.startsWith('multipart/'))
      refuse(400, "The body is a form. Send the picture's bytes alone, as curl --data-binary @FILE does.");
    if (inFlight >= maxRequests) {
      context.header('retry-after', '1');
      refuse(503, `The server is at its limit of ${maxRequests} requests at once. Try again shortly.`);
    }
    let work: ReturnType<Classifier['classify']> | undefined;
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        work?.cancel();
        const message = `The picture ${work ? 'was not classified' : 'did not arrive'} within ${timeout} s. Send a smaller one, or try again.`;
        reject(new HTTPException(work ? 504 : 408, { message }));
      }, 1000 * timeout);
    });
    inFlight++;
    try {
      const bytes = await Promise.race([readBody(incoming, maxBody), deadline]);
      work = classifier.classify({ bytes, ...options });
      const prediction = await Promise.race([work.result, deadline]);
      return context.json(prediction, prediction.error === undefined ? 200 : 400);
    } finally {
      inFlight--;
      clearTimeout(timer);
    }
  };
}

function optionsOf(query: Record<string, string>, model: ImageProfile): FitOptions {
  const options: FitOptions = {};
  for (const name of ['crop', 'several'] as const) {
    if (query[name] === undefined) continue;
    if (!['true', 'false'].includes(query[name])) refuse(400, `The parameter ${name} must be true or false.`);
    options[name] = query[name] === 'true';
  }
  try {
    framingFor(model, options);
  } catch (error) {
    refuse(400, messageOf(error));
  }
  return options;
}

/** Reads Node's own stream, because a web stream costs more time than classifying a small picture does. */
function readBody(incoming: IncomingMessage, megabytes: number): Promise<Uint8Array> {
  const tooLarge = () =>
    new HTTPException(413, { message: `The body is over the limit of ${megabytes} MB. Scale the picture down.` });
  if (Number(incoming.headers['content-length']) > megabytes * 1e6) throw tooLarge();
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    incoming.on('data', (chunk: Buffer) => {
      length += chunk.length;
      if (length <= megabytes * 1e6) chunks.push(chunk);
      else if (length - chunk.length <= megabytes * 1e6) reject(tooLarge());
    });
    // A copy, since sending a view of Node's pool to a thread would send the whole pool.
    incoming.on('end', () => resolve(new Uint8Array(Buffer.concat(chunks.splice(0)))));
    incoming.on('error', () => reject(new HTTPException(400, { message: 'The body was cut short. Send it again.' })));
  });
}

function refuse(status: 400 | 503, message: string): never {
  throw new HTTPException(status, { message });
}
