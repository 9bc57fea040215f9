import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { messageOf } from '../../engine/core/errors.js';
import { setting, withDefaults } from '../../engine/core/settings.js';
import { CHECKPOINT, openModel } from '../../engine/inference/open-model.js';
import { PLACE_SETTINGS } from '../../engine/recipe/options.js';
import type { Command } from '../command.js';
import { watchSignals } from '../signals.js';

const SERVER = {
  port: setting.integer({ help: 'The port; 0 for a free one', min: 0, max: 65535, default: 8000 }),
  host: setting.text({
    help: 'The address to listen on; 0.0.0.0 admits other machines',
    allowed: 'an address of this machine',
    default: '127.0.0.1',
  }),
  page: setting.toggle({ help: "Serve the drawing page, which downloads the model's weights", default: true }),
  threads: setting.integer({ help: 'Threads that prepare pictures', min: 1, max: 256, default: 2 }),
};
const LIMITS = {
  maxBody: setting.real({ help: 'The largest picture file, in MB; beyond it, 413', above: 0, max: 1000, default: 10 }),
  maxRequests: setting.integer({ help: 'The most requests in flight; beyond it, 503', min: 1, default: 128 }),
  timeout: setting.real({ help: 'Seconds for each request; beyond it, 408 or 504', above: 0, max: 240, default: 10 }),
};
const MODEL = {
  checkpoint: CHECKPOINT,
  backend: { ...PLACE_SETTINGS.backend, default: undefined, otherwise: 'native, else wasm' },
};

export const command: Command = {
  operands: { usage: 'RUN', min: 1, max: 1 },
  flags: { Server: SERVER, Limits: LIMITS, Model: MODEL },
  examples: ['mnist-train serve runs/first', 'mnist-train serve runs/first --host 0.0.0.0 --port 8080 --no-page'],
  async run({ values, operands: [run], terminal }) {
    const options = withDefaults({ ...SERVER, ...LIMITS, ...MODEL }, values);
    const { signal } = watchSignals();
    const [{ startClassifier }, { startServer }] = await Promise.all([
      import('../serve/classifier.js'),
      import('../serve/server.js'),
    ]);
    const { model } = await openModel(run, {
      checkpoint: options.checkpoint,
      onWarning: (message) => terminal.warn(message),
    });
    const classifier = await startClassifier(model, options);
    keepHeapsSmall();
    try {
      const server = await startServer(model, classifier, {
        ...options,
        onError: (error) => terminal.error(messageOf(error)),
      });
      terminal.print(`Serving at ${server.url}`);
      terminal.print(
        `${options.page ? 'Open it to draw, or ' : ''}POST a picture to /predict. Ctrl-C stops the server.`,
      );
      if (!signal.aborted) await once(signal, 'abort');
      await server.close();
    } finally {
      await classifier.close();
    }
    return 0;
  },
};

/** Under load, V8 would let garbage take 50 MB more. Starting a thread resets the first flag, so start the threads first. */
function keepHeapsSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=50');
}
