import { argmax, type BatchStats } from '../../recipe/loss.js';
import type { Batch, Job } from '../backend.js';
import { type BatchPart, hostLoss } from '../batch-part.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import type { CpuProgram } from './network.js';

/** Losses are rounded to multiples of 1 / LOSS_GRID, so their sum in doubles is exact however the samples are grouped. */
const LOSS_GRID = 2 ** 32;
/** As in the kernel, smaller gradients become 0, which keeps slow denormal numbers out of the backward pass. */
const SMALLEST_GRADIENT = 1e-20;

export const onGrid = (loss: number): number => Math.round(loss * LOSS_GRID) / LOSS_GRID;

/** The loss of one pass's samples. */
export class Loss {
  readonly #classWeights?: BufferView;
  readonly #buffers: Record<'labels' | 'targets' | 'weights' | 'plainLosses' | 'losses', BufferView>;

  constructor(
    private readonly job: Job,
    private readonly heap: Heap,
    capacity: number,
  ) {
    const { classWeights } = job.recipe;
    const floats = (each: number) => heap.allocate(each * capacity);
    const targets = floats(job.dataset.classes.length);
    this.#buffers = { labels: floats(1), targets, weights: floats(1), plainLosses: floats(1), losses: floats(2) };
    this.#classWeights = classWeights && heap.allocate(2 * classWeights.length);
    this.#classWeights?.view(Float64Array).set(classWeights ?? []);
  }

  /** Writes the gradient of the batch's mean loss with respect to the part's logits, and adds the part to `stats`. */
  score(program: CpuProgram, batch: Batch, part: BatchPart, stats: BatchStats): void {
    const classes = this.job.dataset.classes.length;
    const losses = batch.hooks?.hasLoss ? this.#byHook(program, batch, part) : this.#byKernel(program, batch, part);
    const logits = program.logits.floats();
    for (let slot = 0; slot < part.size; slot++) {
      stats.lossSum += onGrid(losses[slot]);
      stats.correct += Number(argmax(logits, slot * classes, classes) === part.labels[slot]);
    }
    stats.samples += part.size;
  }

  #byHook({ logits, logitsGradient }: CpuProgram, batch: Batch, part: BatchPart): Float64Array {
    const { weighted, gradient } = hostLoss(this.job, batch, part, logits.floats());
    logitsGradient?.floats().set(gradient.map((value) => (Math.abs(value) < SMALLEST_GRADIENT ? 0 : value)));
    return weighted;
  }

  #byKernel({ logits, logitsGradient }: CpuProgram, batch: Batch, part: BatchPart): Float64Array {
    const { labels, targets, weights, plainLosses, losses } = this.#buffers;
    labels.view(Int32Array).set(part.labels);
    if (part.targets) targets.floats().set(part.targets);
    if (part.weights) weights.floats().set(part.weights);
    this.heap.kernels.crossEntropy({
      samples: part.size,
      classes: this.job.dataset.classes.length,
      smoothing: this.job.recipe.labelSmoothing,
      weight: 1 / batch.weight,
      logits,
      labels,
      given: part.targets && targets,
      classWeights: this.#classWeights,
      sampleWeights: part.weights && weights,
      plainLosses,
      losses,
      gradient: logitsGradient as BufferView,
    });
    batch.losses?.set(plainLosses.floats().subarray(0, part.size), batch.first + part.first);
    return losses.view(Float64Array);
  }
}
