import type { LayersModel, LayerVariable, Scalar, Tensor, Variable } from '@tensorflow/tfjs';
import type { TensorSpec } from '../../graph/weights.js';
import { valuesOf } from '../../graph/weights.js';
import type { ClassificationTask, Model } from '../../model/model.js';
import { fittingInput, withoutFinalSoftmax } from '../../model/topology.js';
import { namedTensors } from '../../model/trained-model.js';
import { instantiate, liveLayers, variablesOf } from '../../model/user/layers-model.js';
import { registerCustomLayers } from '../../model/user/model-module.js';
import { adaptLayer, type Pass, poolEarly } from './layers.js';
import type { Noise } from './noise.js';
import { download, tf, upload } from './runtime.js';

interface Weight {
  spec: TensorSpec;
  variable: Variable;
  constraint?: { apply(values: Tensor): Tensor };
}

/** One worker's part of a step. */
export interface Share {
  inputs: Float32Array;
  noise: Noise;
  /** This share's fraction of the global batch. */
  fraction: number;
  /** The gradient of the batch's mean loss with respect to this share's logits. */
  gradientOf(logits: Float32Array): Float32Array;
}

/** A tfjs model behind flat vectors, which are laid out by the model's `tensors`. */
export class Network {
  /** The most tensor bytes that a forward pass has held. */
  peakBytes = 0;
  readonly #weights = new Map<LayerVariable, Weight>();
  readonly #trained: Weight[];
  readonly #penalties: (() => Tensor)[];
  #pass?: Pass;

  static async build(model: Model, task: ClassificationTask): Promise<Network> {
    if (model.layerModule !== undefined) await registerCustomLayers(tf, model.layerModule, task);
    const topology = withoutFinalSoftmax(model.topology);
    const live = await instantiate(tf, topology, namedTensors(model.tensors, model.weights));
    const network = new Network(live, model.tensors, fittingInput(topology, task) ?? []);
    // tfjs has applied the constraints to the weights that it loaded, which can change them.
    network.setWeights(model.weights, ['trained', 'frozen']);
    return network;
  }

  private constructor(
    private readonly model: LayersModel,
    specs: readonly TensorSpec[],
    private readonly inputShape: number[],
  ) {
    const variables = variablesOf(model);
    for (const spec of specs) {
      const weight = variables.get(spec.name) as LayerVariable;
      const variable = weight.read() as Variable;
      this.#weights.set(weight, { spec, variable, constraint: Reflect.get(weight, 'constraint') ?? undefined });
    }
    this.#trained = [...this.#weights.values()].filter(({ spec }) => spec.role === 'trained');
    const layers = liveLayers(model);
    // A model's own `calculateLosses` misses the regularizers inside wrappers and recurrent cells.
    this.#penalties = layers.flatMap((layer) => layer.losses);
    for (const layer of layers) {
      const keepsStatistics = this.#weights.get(Reflect.get(layer, 'movingMean'))?.spec.role === 'frozen';
      adaptLayer(layer, keepsStatistics, () => this.#pass);
    }
    // A nested model's output has more consumers than its own nodes show.
    const ends = new Set(layers.flatMap((layer) => (layer as LayersModel).outputs ?? []).map((end) => end.sourceLayer));
    for (const layer of layers) if (!ends.has(layer)) poolEarly(layer);
  }

  logits(inputs: Float32Array): Float32Array {
    return tf.tidy(() => download(this.#forward(inputs, false)));
  }

  /** Writes the share's part of the gradients, and of the batch's statistics, to `sums`. Returns the regularizers' penalty. */
  differentiate({ inputs, noise, fraction, gradientOf }: Share, sums: Float32Array): number {
    let penalty = 0;
    const measured: Pass['measured'] = (statistic, value) => {
      const { spec } = this.#weights.get(statistic) as Weight;
      const weighted = download(value).map((moment) => moment * fraction);
      sums.set(weighted, spec.offset);
    };
    // A surrogate with the same gradient as the loss. The loss itself is computed in double precision on the host.
    const surrogate = (): Scalar => {
      const logits = this.#forward(inputs, true);
      this.peakBytes = Math.max(this.peakBytes, tf.memory().numBytes);
      const linear = tf.sum(tf.mul(logits, upload(gradientOf(download(logits)), logits.shape)));
      if (this.#penalties.length === 0) return linear as Scalar;
      const total = tf.addN(this.#penalties.map((penaltyOf) => penaltyOf()));
      [penalty] = download(total);
      return tf.add(linear, tf.mul(total, fraction));
    };
    this.#pass = { noise, measured };
    tf.tidy(() => {
      const variables = this.#trained.map(({ variable }) => variable);
      const { grads } = tf.variableGrads(surrogate, variables);
      for (const { spec, variable } of this.#trained) {
        if (grads[variable.name]) sums.set(download(grads[variable.name]), spec.offset);
      }
    });
    this.#pass = undefined;
    return penalty;
  }

  setWeights(weights: Float32Array, roles: readonly TensorSpec['role'][]): void {
    tf.tidy(() => {
      for (const { spec, variable } of this.#weights.values()) {
        if (roles.includes(spec.role)) variable.assign(upload(valuesOf(spec, weights), spec.shape));
      }
    });
  }

  /** Applies the layers' constraints, here and in `weights`. */
  constrain(weights: Float32Array): void {
    for (const { spec, variable, constraint } of this.#trained) {
      if (!constraint) continue;
      tf.tidy(() => variable.assign(constraint.apply(variable)));
      weights.set(download(variable), spec.offset);
    }
  }

  dispose(): void {
    tf.disposeVariables();
  }

  #forward(inputs: Float32Array, training: boolean): Tensor {
    const count = inputs.length / tf.util.sizeFromShape(this.inputShape);
    return [this.model.call(upload(inputs, [count, ...this.inputShape]), { training })].flat()[0];
  }
}
