import { shareOf } from '../../core/arithmetic.js';
import { draw, Purpose, streamKey } from '../../core/random.js';
import type { MemoryUse } from '../../core/values.js';
import { weightCount } from '../../model/plan.js';
import { ImagePreparer } from '../../recipe/image-preparer.js';
import { scoreLogits } from '../../recipe/loss.js';
import type { Batch, Replica, ReplicaSetup, ReplicaState, Tally } from '../backend.js';
import { Network } from './network.js';
import { Noise } from './noise.js';
import { update } from './optimizer.js';
import { tf } from './runtime.js';

/** Bounds the memory that inference takes, however many images it is given. */
const INFERENCE_BATCH = 256;

export async function createReplica(setup: ReplicaSetup): Promise<Replica> {
  const replica = new TensorFlowReplica(setup, await Network.build(setup.model, setup.dataset));
  replica.warmUp();
  return replica;
}

/** The host holds the weights and the optimizer's moments; TensorFlow gets a copy of the weights after each step. */
class TensorFlowReplica implements Replica {
  readonly #state: ReplicaState;
  readonly #sums: Float32Array;
  readonly #preparer: ImagePreparer;
  readonly #area: number;

  constructor(
    private readonly setup: ReplicaSetup,
    private readonly network: Network,
  ) {
    const { model, dataset, recipe } = setup;
    const moments = () => new Float32Array(weightCount(model.tensors, 'trained'));
    this.#state = { weights: model.weights.slice(), firstMoment: moments(), secondMoment: moments() };
    this.#sums = new Float32Array(model.weights.length);
    this.#preparer = new ImagePreparer(dataset.height, dataset.width, recipe.normalization);
    this.#area = dataset.height * dataset.width;
  }

  /** Runs every operation once, at a step's size, so that TensorFlow picks its kernels. It changes no state. */
  warmUp(): void {
    const { dataset, recipe } = this.setup;
    const size = Math.min(recipe.batchSize, dataset.splits.train.labels.length);
    this.#differentiate({ step: 0, epoch: 0, order: new Int32Array(size), first: 0, size, learningRate: 0 });
    this.logits(new Uint8Array(this.#area));
  }

  trainStep(batch: Batch): Tally {
    const { rank, workers, exchange, model, recipe } = this.setup;
    const tally = this.#differentiate(batch);
    if (workers > 1) {
      exchange.publish(rank, this.#sums);
      exchange.reduce(workers, this.#sums);
    }
    update(this.#state, this.#sums, model.tensors, recipe, batch);
    this.network.setWeights(this.#state.weights, ['trained', 'statistic']);
    this.network.constrain(this.#state.weights);
    return tally;
  }

  logits(pixels: Uint8Array): Float32Array {
    const [images, classes] = [pixels.length / this.#area, this.setup.dataset.classes.length];
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; first += INFERENCE_BATCH) {
      const count = Math.min(INFERENCE_BATCH, images - first);
      const inputs = new Float32Array(count * this.#area);
      for (let slot = 0; slot < count; slot++) this.#preparer.normalize(pixels, first + slot, inputs, slot);
      logits.set(this.network.logits(inputs), first * classes);
    }
    return logits;
  }

  readState(): ReplicaState {
    return structuredClone(this.#state);
  }

  writeState(state: Partial<ReplicaState>): void {
    for (const part of ['weights', 'firstMoment', 'secondMoment'] as const) this.#state[part].set(state[part] ?? []);
    this.network.setWeights(this.#state.weights, ['trained', 'statistic', 'frozen']);
  }

  /** The binding counts only live tensors. Its allocator keeps what it once needed, so their peak stands for that. */
  memory(): MemoryUse {
    const host = [this.#sums, ...Object.values(this.#state)].reduce((sum, vector) => sum + vector.byteLength, 0);
    const tensors = tf.memory().numBytes;
    return { reservedBytes: host + Math.max(tensors, this.network.peakBytes), inUseBytes: host + tensors };
  }

  /** Between steps only the weights are held, and the binding has no call that shrinks its allocator. */
  releaseMemory(): void {}

  dispose(): void {
    this.network.dispose();
  }

  /** Leaves this rank's part of the batch's gradient in `#sums`. */
  #differentiate({ epoch, order, first: start, size: batchSize }: Batch): Tally {
    const { rank, workers, dataset, recipe } = this.setup;
    const { first, size } = shareOf(batchSize, rank, workers);
    const rows = order.subarray(start + first, start + first + size);
    const tally = { samples: size, lossSum: 0, correct: 0 };
    this.#sums.fill(0);
    if (size === 0) return tally;

    const labels = Uint8Array.from(rows, (row) => dataset.splits.train.labels[row]);
    const slopeOf = (logits: Float32Array) => {
      const { slope, ...scores } = smoothedLoss(logits, labels, recipe.labelSmoothing, 1 / batchSize);
      Object.assign(tally, scores);
      return slope;
    };
    const noise = new Noise(recipe.seed, epoch, rows, order[start]);
    const share = { inputs: this.#prepare(rows, epoch), noise, fraction: size / batchSize, slopeOf };
    const penalty = this.network.differentiate(share, this.#sums);
    return { ...tally, lossSum: tally.lossSum + size * penalty };
  }

  #prepare(rows: Int32Array, epoch: number): Float32Array {
    const { dataset, recipe } = this.setup;
    const { pixels } = dataset.splits.train;
    const stream = streamKey(recipe.seed, Purpose.augment, epoch);
    const inputs = new Float32Array(rows.length * this.#area);
    rows.forEach((row, slot) => {
      if (recipe.augment) this.#preparer.augment(pixels, row, inputs, slot, draw(stream, row));
      else this.#preparer.normalize(pixels, row, inputs, slot);
    });
    return inputs;
  }
}

/** Cross-entropy with label smoothing, and `weight` times its gradient. */
function smoothedLoss(logits: Float32Array, labels: Uint8Array, smoothing: number, weight: number) {
  const classes = logits.length / labels.length;
  const { lossSum: unsmoothed, correct, predictions } = scoreLogits(logits, classes, labels);
  let lossSum = unsmoothed;
  const slope = predictions.probabilities.map((probability, i) => {
    const hit = Number(i % classes === labels[Math.floor(i / classes)]);
    const target = smoothing / classes + (1 - smoothing) * hit;
    // The loss is linear in its target: log-sum-exp minus the target's dot product with the logits.
    lossSum += (hit - target) * logits[i];
    return (probability - target) * weight;
  });
  return { lossSum, correct, slope };
}
