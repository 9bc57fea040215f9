// The drawing page, and the runtime and model that it loads.

import { readFileSync } from 'node:fs';
import { Hono } from 'hono';
import { packageFile } from '../../engine/core/environment.js';
import { encodeSafetensorsModel } from '../../engine/export/safetensors.js';
import { checkedGraph } from '../../engine/model/load-model.js';
import type { SavedModel } from '../../engine/model/trained-model.js';
import { isLoopback, isOwnHost } from '../../plugins/rerun/server/routes.js';

const SCRIPT = 'text/javascript; charset=utf-8';
const FILES = {
  '/': ['examples/draw/index.html', 'text/html; charset=utf-8'],
  '/draw.js': ['examples/draw/draw.js', SCRIPT],
  '/runtime.js': ['dist/runtime/index.js', SCRIPT],
};
const HEADERS = {
  'content-security-policy': "default-src 'self'; style-src 'unsafe-inline'; img-src data:",
  'x-content-type-options': 'nosniff',
  // Another model may be served at this address tomorrow.
  'cache-control': 'no-cache',
};

export function pageRoutes(model: SavedModel, host: string): Hono {
  const page = new Hono();
  for (const [path, [file, type]] of Object.entries(FILES)) {
    const text = readFileSync(packageFile(file), 'utf8');
    page.get(path, (context) => context.body(text, 200, { ...HEADERS, 'content-type': type }));
  }
  let exported: Uint8Array<ArrayBuffer> | undefined;
  page.get('/model.safetensors', (context) => {
    // By DNS rebinding, any site that the user visits could otherwise download the weights.
    if (isLoopback(host) && !isOwnHost(context.req.header('host') ?? '', host))
      return context.json({ error: "The weights are served only at this server's own address." }, 403);
    if (!exported && 'nodes' in checkedGraph(model)) exported = encodeSafetensorsModel(model);
    if (!exported) return context.json({ error: 'The runtime cannot run this model. Use POST /predict.' }, 501);
    return context.body(exported, 200, { ...HEADERS, 'content-type': 'application/octet-stream' });
  });
  return page;
}
