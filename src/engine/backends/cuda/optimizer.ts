// The weights, the optimizer's state, and the launch of update.cuh that changes them.
import { weightCount } from '../../model/plan.js';
import { ADAM, SGD_MOMENTUM } from '../../recipe/recipe.js';
import type { Job, ReplicaState } from '../backend.js';
import type { Arena } from './arena.js';
import { advance, float, NULL, pack, type Value } from './arguments.js';
import type { GradientParts } from './pass.js';
import type { Launch, Stream } from './stream.js';

/** As in update.cuh. */
const [THREADS, STRETCH, PATCH_ROWS, PATCH_COLUMNS, ONE_A_SAMPLE] = [512, 128, 16, 32, -1];
const Phase = { sum: 1, apply: 2, both: 3 } as const;

export class Optimizer {
  readonly weights: bigint;
  /** Laid out as the weights. Only several ranks need it. */
  readonly gradient: bigint;
  readonly #firstMoment: bigint;
  readonly #secondMoment: bigint;

  constructor(
    private readonly stream: Stream,
    private readonly arena: Arena,
    private readonly job: Job,
    workers: number,
  ) {
    const { weights, tensors } = job.model;
    this.weights = arena.copyOf(weights);
    this.gradient = workers > 1 ? arena.zeros(weights.length) : NULL;
    this.#firstMoment = arena.zeros(weightCount(tensors, 'trained'));
    this.#secondMoment = arena.zeros(weightCount(tensors, 'trained'));
  }

  /** `sum` leaves this rank's `gradient` and tally, `apply` updates from `gradient`, and `both` needs no `gradient`. */
  launches(parts: GradientParts[], sampleTallies: bigint, stepTallies: bigint): Record<keyof typeof Phase, Launch> {
    const sums = parts.flatMap(sumsOf);
    const table = this.arena.copyOf(pack(sums).bytes);
    const isAdam = this.job.recipe.optimizer === 'adamw';
    const { beta1, beta2, epsilon } = ADAM;
    const factors = [isAdam ? beta1 : SGD_MOMENTUM, 1 - beta1, beta2, 1 - beta2, epsilon, this.job.recipe.weightDecay];
    const vectors = [this.weights, this.#firstMoment, this.#secondMoment, this.gradient];
    const launch = (phases: number): Launch => ({
      program: 'update',
      kernel: 'sumAndUpdate',
      blocks: [sums.length + 1],
      threads: THREADS,
      args: [table, [...vectors, Number(isAdam), ...factors.map(float)], phases, sampleTallies, stepTallies],
    });
    return { sum: launch(Phase.sum), apply: launch(Phase.apply), both: launch(Phase.both) };
  }

  read(): ReplicaState {
    const { weights, tensors } = this.job.model;
    const trained = weightCount(tensors, 'trained');
    return {
      weights: this.stream.download(this.weights, new Float32Array(weights.length)),
      firstMoment: this.stream.download(this.#firstMoment, new Float32Array(trained)),
      secondMoment: this.stream.download(this.#secondMoment, new Float32Array(trained)),
    };
  }

  write({ weights, firstMoment, secondMoment }: Partial<ReplicaState>): void {
    if (weights) this.stream.upload(this.weights, weights);
    if (firstMoment) this.stream.upload(this.#firstMoment, firstMoment);
    if (secondMoment) this.stream.upload(this.#secondMoment, secondMoment);
    this.stream.synchronize();
  }
}

/** Cuts a tensor into `Sum` structs, one for each block. */
function sumsOf({ tensor, terms, factors, stride, count }: GradientParts): Value[] {
  const rows = factors === undefined ? 1 : tensor.shape[0];
  const columns = tensor.size / rows;
  const width = factors === undefined ? STRETCH : PATCH_COLUMNS;
  const sums: Value[] = [];
  for (let row = 0; row < rows; row += PATCH_ROWS) {
    for (let column = 0; column < columns; column += width) {
      sums.push([
        ...[advance(terms, column), factors === undefined ? NULL : advance(factors, row)],
        ...[stride, count === 'one a sample' ? ONE_A_SAMPLE : count],
        ...[Math.min(PATCH_ROWS, rows - row), Math.min(width, columns - column)],
        ...[tensor.offset + row * columns + column, columns],
        ...[Number(tensor.role === 'statistic'), float(tensor.momentum ?? 0)],
      ]);
    }
  }
  return sums;
}
