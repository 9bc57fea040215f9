// Runs a safetensors export in plain JavaScript, and is bundled into one file. It compiles no WebAssembly and evaluates no
// code, because edge platforms and strict pages forbid both.

import { MnistTrainError, messageOf, refuseOption } from '../engine/core/errors.js';
import { imageShape } from '../engine/core/shape.js';
import { isObject } from '../engine/core/values.js';
import { batchOf, type Prediction, predictionsOf, withLinesJoined } from '../engine/inference/answers.js';
import { checkFitOptions, type GivenPixels, preparePixels } from '../engine/inference/prepare-pixels.js';
import { buildGraph } from '../engine/model/build-graph.js';
import { networkOf } from './network.js';
import { readExport } from './read-export.js';

export type { Prediction };

/** A canvas's `ImageData`, or `{ pixels }` as `predict` takes them. */
export type PredictorInput = GivenPixels;

export interface PredictorOptions {
  /** If false, a picture is only resized. */
  crop?: boolean;
  /** True gives one answer for each character, and false reads each picture as one character. */
  several?: boolean;
}

export interface Predictor {
  classes: string[];
  height: number;
  width: number;
  channels: number;
  predict(inputs: PredictorInput | readonly PredictorInput[], options?: PredictorOptions): Promise<Prediction[]>;
}

const REMEDY = 'Give createPredictor the bytes of the file that `mnist-train export --format safetensors` wrote.';

export async function createPredictor(file: ArrayBuffer | ArrayBufferView): Promise<Predictor> {
  const { model, logitsOf } = load(file);
  return {
    ...imageShape(model),
    classes: [...model.classes],
    async predict(inputs, options = {}) {
      checkOptions(options);
      checkFitOptions(model, options);
      const prepared = [inputs].flat().flatMap((input) => preparePixels(checkedInput(input), model, options));
      const predictions = predictionsOf(prepared, logitsOf(batchOf(prepared, model)), model);
      return options.several ? predictions : withLinesJoined(predictions);
    },
  };
}

function load(file: ArrayBuffer | ArrayBufferView) {
  try {
    const model = readExport(file);
    const graph = buildGraph(model.topology, imageShape(model));
    if (!('unsupported' in graph)) return { model, logitsOf: networkOf(graph, model) };
    const message = `The model's ${graph.unsupported}, which the runtime does not support. Export it as tfjs instead.`;
    throw new MnistTrainError('INVALID_MODEL', message);
  } catch (cause) {
    if (cause instanceof MnistTrainError) throw cause;
    throw new MnistTrainError('INVALID_MODEL', `Cannot load the model: ${messageOf(cause)}. ${REMEDY}`, { cause });
  }
}

function checkedInput(input: PredictorInput): PredictorInput {
  if (isObject(input) && ('pixels' in input || 'data' in input)) return input;
  refuseOption(
    'The runtime takes an ImageData, or { pixels, height, width }. It reads no files: decode a picture with a canvas or an image library first.',
  );
}

function checkOptions(options: PredictorOptions): void {
  for (const [name, value] of Object.entries(options)) {
    if (name !== 'crop' && name !== 'several')
      refuseOption(`Unknown option ${name}. The options are crop and several.`);
    if (value !== undefined && typeof value !== 'boolean') refuseOption(`${name} must be true or false.`);
  }
}
