// A model that stays loaded, for a server.
import { MnistTrainError } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { imageShape, type Shape } from '../core/shape.js';
import { startPredicting } from './logits.js';
import { type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';
import { answer, PREDICT_SETTINGS, type PredictInput, type Prediction } from './predict.js';

const { backend, checkpoint: _checkpoint, ...OWN_SETTINGS } = PREDICT_SETTINGS;
const CALL_SETTINGS = {
  ...OWN_SETTINGS,
  signal: setting.custom(
    { help: 'Aborting it rejects the call', allowed: 'an AbortSignal' },
    (signal) => signal instanceof AbortSignal,
  ),
};

export interface LoadOptions extends OpenOptions, Given<{ backend: typeof backend }> {}

export interface LoadedModel extends Shape {
  classes: string[];
  /** Like the top-level `predict`. Any number of calls may run concurrently. */
  predict(inputs: PredictInput | readonly PredictInput[], options?: Given<typeof CALL_SETTINGS>): Promise<Prediction[]>;
  /** Waits for pending calls, then stops the worker. */
  close(): Promise<void>;
}

export async function loadForServing(source: ModelOrRun, options: LoadOptions): Promise<LoadedModel> {
  checkGiven({ backend, ...OPEN_SETTINGS }, options);
  const model = structuredClone((await openModel(source, options)).model);
  const workers = await startPredicting(model, true, options.backend ?? 'auto');
  const calls = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;
  return {
    ...imageShape(model),
    classes: [...model.classes],

    async predict(inputs, given = {}) {
      const { signal } = checkGiven(CALL_SETTINGS, given);
      if (closing) throw new MnistTrainError('INVALID_MODEL', 'The model has been closed. Load it again.');
      const call = answer(model, inputs, given, (pixels) => workers.logits(pixels));
      calls.add(call);
      return new Promise((resolve, reject) => {
        const abort = () => reject(signal?.reason);
        signal?.addEventListener('abort', abort);
        call.then(resolve, reject).finally(() => {
          calls.delete(call);
          signal?.removeEventListener('abort', abort);
        });
      });
    },

    close() {
      closing ??= Promise.allSettled(calls).then(() => workers.close());
      return closing;
    },
  };
}
