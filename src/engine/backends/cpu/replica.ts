import { shareOf } from '../../core/arithmetic.js';
import { draw, Purpose, streamKey } from '../../core/random.js';
import type { MemoryUse } from '../../core/values.js';
import { type Plan, sizeOf, usesBatchStatistics, weightCount } from '../../model/plan.js';
import { ImagePreparer } from '../../recipe/image-preparer.js';
import { likeliestClass } from '../../recipe/loss.js';
import {
  type Batch,
  type Replica,
  type ReplicaSetup,
  type ReplicaState,
  requirePlan,
  shareLimit,
  type Tally,
} from '../backend.js';
import type { WasmSettings } from './backend.js';
import { chunkCount, PASS_SAMPLES } from './chunks.js';
import { gradientLayout } from './gradient-layout.js';
import { GradientSum } from './gradient-sum.js';
import { FLOAT, Heap } from './heap.js';
import { classCount, Network } from './network.js';
import { Optimizer } from './optimizer.js';

/** Losses are rounded to multiples of 1 / this, which doubles add exactly, however the samples are grouped. */
const LOSS_GRID = 2 ** 32;

export function createReplica(setup: ReplicaSetup<WasmSettings>): Replica {
  return new WasmReplica(setup);
}

class WasmReplica implements Replica {
  readonly #plan: Plan;
  readonly #heap: Heap;
  readonly #network: Network;
  readonly #optimizer: Optimizer;
  readonly #preparer: ImagePreparer;
  readonly #gradientSum: GradientSum;
  /** In an instance of its own, since dropping an instance is the only way to give its memory back. */
  #evaluator?: Network;

  constructor(private readonly setup: ReplicaSetup<WasmSettings>) {
    const { model, dataset, recipe, workers, settings } = setup;
    const layout = gradientLayout(model.tensors);
    const capacity = usesBatchStatistics(model.tensors) ? shareLimit(setup, workers) : PASS_SAMPLES;
    this.#plan = requirePlan(model, 'wasm');
    this.#heap = new Heap(settings.module);
    this.#network = new Network(this.#heap, this.#plan, capacity, layout);
    this.#optimizer = new Optimizer(this.#heap, this.#network.weights, model.tensors, layout, recipe);
    this.#preparer = new ImagePreparer(dataset.height, dataset.width, recipe.normalization);
    this.#gradientSum = new GradientSum(this.#heap, this.#network.sums, layout.length, setup);
    this.writeState({ weights: model.weights });
    this.#warmUp();
  }

  trainStep(batch: Batch): Tally {
    const chunks = chunkCount(batch.size, this.#plan.tensors, this.setup.workers);
    const { capacity } = this.#network;
    const tally = { samples: 0, lossSum: 0, correct: 0 };
    const total = this.#gradientSum.over(chunks, (chunk) => {
      const { first, size } = shareOf(batch.size, chunk, chunks);
      const rows = batch.order.subarray(batch.first + first, batch.first + first + size);
      for (let done = 0; done < size; done += capacity) this.#pass(batch, rows.subarray(done, done + capacity), tally);
    });
    this.#optimizer.update(total, batch);
    this.#network.weightsChanged();
    return tally;
  }

  logits(pixels: Uint8Array): Float32Array {
    this.#evaluator ??= new Network(new Heap(this.setup.settings.module), this.#plan, PASS_SAMPLES);
    const network = this.#evaluator;
    const { heap } = network;
    const area = sizeOf(this.#plan.input);
    const classes = classCount(this.#plan);
    const { weights } = this.#views();
    heap.floats(network.weights, weights.length).set(weights);
    const inputs = heap.floats(network.inputs, PASS_SAMPLES * area);
    const images = pixels.length / area;
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; first += PASS_SAMPLES) {
      const count = Math.min(PASS_SAMPLES, images - first);
      for (let slot = 0; slot < count; slot++) this.#preparer.normalize(pixels, first + slot, inputs, slot);
      network.forward({ count });
      logits.set(heap.floats(network.logits.values, count * classes), first * classes);
    }
    return logits;
  }

  readState(): ReplicaState {
    const { weights, firstMoment, secondMoment } = this.#views();
    return { weights: weights.slice(), firstMoment: firstMoment.slice(), secondMoment: secondMoment.slice() };
  }

  writeState({ weights, firstMoment, secondMoment }: Partial<ReplicaState>): void {
    const views = this.#views();
    if (weights) views.weights.set(weights);
    if (firstMoment) views.firstMoment.set(firstMoment);
    if (secondMoment) views.secondMoment.set(secondMoment);
    this.#network.weightsChanged();
  }

  memory(): MemoryUse {
    const evaluation = this.#evaluator?.heap;
    return {
      reservedBytes: this.#heap.reservedBytes + (evaluation?.reservedBytes ?? 0),
      inUseBytes: this.#heap.inUseBytes + (evaluation?.inUseBytes ?? 0),
    };
  }

  releaseMemory(): void {
    this.#evaluator = undefined;
  }

  dispose(): void {
    this.releaseMemory();
  }

  /** V8 optimizes a kernel only once it has run for a while. A pass changes nothing that a step does not clear. */
  #warmUp(): void {
    const size = Math.min(PASS_SAMPLES, this.#network.capacity, this.setup.dataset.splits.train.labels.length);
    if (size > 0) this.#pass({ epoch: 0, size }, new Int32Array(size), { samples: 0, lossSum: 0, correct: 0 });
  }

  /** Takes the training samples `rows` forward and backward, and adds them to `tally`. */
  #pass({ epoch, size: batchSize }: Pick<Batch, 'epoch' | 'size'>, rows: Int32Array, tally: Tally): void {
    const { dataset, recipe } = this.setup;
    const { pixels, labels } = dataset.splits.train;
    const heap = this.#heap;
    const network = this.#network;
    const classes = classCount(this.#plan);
    const count = rows.length;
    const keyOf = (purpose: number, slot: number) => draw(streamKey(recipe.seed, purpose, epoch), rows[slot]);
    const inputs = heap.floats(network.inputs, count * sizeOf(this.#plan.input));
    for (let slot = 0; slot < count; slot++) {
      if (recipe.augment) this.#preparer.augment(pixels, rows[slot], inputs, slot, keyOf(Purpose.augment, slot));
      else this.#preparer.normalize(pixels, rows[slot], inputs, slot);
    }

    const pass = { count, training: { keyOf, share: count / batchSize } };
    network.forward(pass);
    const logits = heap.floats(network.logits.values, count * classes);
    for (let slot = 0; slot < count; slot++) {
      const label = labels[rows[slot]];
      const row = slot * classes;
      const from = network.logits.values + row * FLOAT;
      const to = network.logits.gradient + row * FLOAT;
      const loss = heap.kernels.crossEntropy(from, classes, label, recipe.labelSmoothing, 1 / batchSize, to);
      tally.lossSum += Math.round(loss * LOSS_GRID) / LOSS_GRID;
      tally.correct += Number(likeliestClass(logits, row, classes) === label);
    }
    tally.samples += count;
    network.backward(pass);
  }

  #views(): ReplicaState {
    const { firstMoment, secondMoment, trainedCount } = this.#optimizer;
    return {
      weights: this.#heap.floats(this.#network.weights, weightCount(this.#plan.tensors)),
      firstMoment: this.#heap.floats(firstMoment, trainedCount),
      secondMoment: this.#heap.floats(secondMoment, trainedCount),
    };
  }
}
