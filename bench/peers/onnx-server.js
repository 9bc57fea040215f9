// What a user would write in place of `serve`: Hono over onnxruntime-web. It takes only PNGs of the model's size, and
// prepares nothing. Usage: node bench/peers/onnx-server.js MODEL.onnx
import { readFileSync } from 'node:fs';
import { serve } from '@hono/node-server';
import { decode } from 'fast-png';
import { Hono } from 'hono';
import * as ort from 'onnxruntime-web';

// For one small image, more threads only add waiting.
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync(process.argv[2]));

const app = new Hono().post('/predict', async (context) => {
  const { data, height, width, channels } = decode(await context.req.arrayBuffer());
  const values = new Float32Array(height * width);
  for (let i = 0; i < values.length; i++) values[i] = data[i * channels] / 255;
  const { logits } = await session.run({ pixels: new ort.Tensor(values, [1, 1, height, width]) });
  const largest = Math.max(...logits.data);
  const odds = Array.from(logits.data, (logit) => Math.exp(logit - largest));
  const sum = odds.reduce((total, value) => total + value);
  const probabilities = odds.map((value) => value / sum);
  return context.json({ class: String(logits.data.indexOf(largest)), confidence: 1 / sum, probabilities });
});
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}/`));
