// Tries a trained model on a few training samples, with the pixels on one scale at a time.
import { allRows } from '../core/math.js';
import { sizeOf } from '../core/shape.js';
import type { Normalization } from '../core/values.js';
import { type Dataset, inClassOrder, NO_SAMPLES, type Samples, takeRows } from '../data/dataset.js';
import { idsAmong, STRATIFIED } from '../data/selection.js';
import type { Model } from '../model/model.js';
import { namedTensors } from '../model/trained-model.js';
import { startWorkers } from '../parallel/start-workers.js';
import { classCounts } from '../recipe/class-weights.js';
import { crossEntropy, scoreLogits, smoothedTargets } from '../recipe/loss.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { learningRateAt, recipeOf } from '../recipe/recipe.js';
import { logitsOf } from './logits.js';

const SCORED_SAMPLES = 200;
const TRIAL = { maxSteps: 40, batchSize: 32, augment: false, shuffle: true, schedule: 'linear' } as const;
/** Without label smoothing, the loss of a model that is always right keeps falling as its input scale grows. */
const SMOOTHING = 0.1;

export class ScaleTrials {
  /** The accuracy of always answering the largest class. */
  readonly guessing: number;
  /** Trials train on `train`, and are scored on `valid`. */
  readonly #dataset: Dataset;
  readonly #backend: ResolvedOptions['backend'];

  constructor(
    private readonly model: Model,
    dataset: Dataset,
    private readonly options: ResolvedOptions,
  ) {
    const { train } = dataset.splits;
    const all = allRows(train.labels.length);
    const some = (rows: Int32Array, count: number) =>
      count < rows.length ? STRATIFIED.limit({ rows, labels: train.labels }, count, options.seed) : rows;
    const scored = some(all, Math.min(SCORED_SAMPLES, Math.ceil(all.length / 2)));
    const isScored = idsAmong([scored]);
    const rest = some(all.length > 1 ? all.filter((row) => !isScored(row)) : all, TRIAL.maxSteps * TRIAL.batchSize);
    const take = (rows: Int32Array): Samples => takeRows(train, rows, sizeOf(dataset));
    this.#dataset = { ...dataset, splits: { train: take(rest), valid: take(scored), test: NO_SAMPLES } };
    this.guessing = Math.max(...classCounts(this.#dataset.splits.valid.labels, dataset.classes.length)) / scored.length;
    // The wasm backend starts fastest, and gives the same result on every machine.
    this.#backend = 'nodes' in model.graph ? 'wasm' : options.backend;
  }

  /** Returns a function that gives the accuracy for any assumed class order of the model's outputs. */
  async classify(normalization: Normalization): Promise<(order: string[]) => number> {
    const { name, topology, layerModule, input, tensors, weights } = this.model;
    const { classes, splits } = this.#dataset;
    const trained = {
      name,
      topology,
      layerModule,
      ...input,
      classes,
      normalization,
      tensors: namedTensors(tensors, weights),
    };
    const logits = await logitsOf(trained, splits.valid.pixels, this.#backend);
    return (order) => {
      const { correct, samples } = scoreLogits(
        logits,
        classes.length,
        inClassOrder(this.#dataset, order).splits.valid.labels,
      );
      return correct / samples;
    };
  }

  /** The loss on held-out samples after a short training trial. It is infinite if the trial diverges. */
  async lossAfterTraining(normalization: Normalization, order: string[]): Promise<number> {
    const { model } = this;
    const dataset = { ...inClassOrder(this.#dataset, order), normalization };
    const { maxSteps, batchSize } = TRIAL;
    const recipe = recipeOf({ ...this.options, ...TRIAL, epochs: maxSteps }, dataset, model);
    const request = { numWorkers: 1, precision: 'float32', optimizer: recipe.optimizer, batchSize } as const;
    const { started: workers } = await startWorkers({ model, dataset, recipe }, this.#backend, request);
    try {
      const { train, valid } = dataset.splits;
      const stepsPerEpoch = Math.ceil(train.labels.length / batchSize);
      for (let afterStep = 0, epoch = 1; afterStep < maxSteps; afterStep += stepsPerEpoch, epoch++) {
        const length = Math.min(stepsPerEpoch, maxSteps - afterStep);
        const learningRates = Array.from({ length }, (_, step) => learningRateAt(recipe, afterStep + step + 1));
        await workers.all('trainStepGroup', { epoch, afterStep, afterItems: 0, learningRates });
      }
      const logits = await workers.logits(valid.pixels);
      const classes = dataset.classes.length;
      const targets = smoothedTargets(valid.labels, classes, SMOOTHING);
      let lossSum = 0;
      for (let at = 0; at < logits.length; at += classes)
        lossSum += crossEntropy(logits.subarray(at, at + classes), targets.subarray(at, at + classes));
      return Number.isNaN(lossSum) ? Infinity : lossSum;
    } finally {
      await workers.close();
    }
  }
}
