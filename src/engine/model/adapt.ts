// Changes to a user's model before it trains, where the settings of tfjs or Keras would give a wrong result here.

import type { Topology } from './model.js';
import { everyLayer, finalLayer, type Use, unfold } from './topology.js';

/** At the 0.99 of tfjs and Keras, moving statistics lag hundreds of steps behind the weights. */
const MAX_MOMENTUM = 0.9;
/** These activations bound or clip the logits, so a softmax after them learns poorly. */
const SATURATING = /^(sigmoid|hard_?sigmoid|tanh|softsign|softplus|relu6?|s?elu)$/i;
/** The input of such a layer already holds one score for each class. */
const KEEPS_SCORES = /^(Flatten|Reshape|Dropout|Softmax|Activation|ReLU)$/;
const NOISE = /^(Dropout|SpatialDropout1D|AlphaDropout|GaussianDropout|GaussianNoise)$/;

/** Returns an adapted copy, and a note for each change. If there are no notes, the copy equals the original. */
export function adapted(original: Topology): { topology: Topology; notes: string[] } {
  const topology = structuredClone(original);
  const notes = [fixInferenceLayers, limitMomentum, replaceFinalActivation].flatMap((change) => change(topology) ?? []);
  return { topology, notes };
}

/** Handles layers called as in Keras 2's `base(x, training=False)`. Their weights still train, unless frozen. */
function fixInferenceLayers(topology: Topology): string | undefined {
  const { uses } = unfold(topology);
  const training = new Set(uses.filter(({ isInference }) => !isInference).map(({ layer }) => layer));
  const inferenceOnly = [...new Set(uses.map(({ layer }) => layer))].filter((layer) => !training.has(layer));
  const noisy = inferenceOnly.filter(
    ({ class_name, config }) => NOISE.test(class_name) && (config.rate || config.stddev),
  );
  for (const { config } of noisy) config['rate' in config ? 'rate' : 'stddev'] = 0;
  const names = inferenceOnly.flatMap((layer) => (updatesStatistics(layer, topology) ? String(layer.config.name) : []));
  if (names.length > 0) topology.frozen_statistics = [...(topology.frozen_statistics ?? []), ...names];
  if (names.length + noisy.length === 0) return undefined;
  return 'Layers that the model calls with training=False keep their moving statistics, and apply no dropout or noise';
}

function limitMomentum(topology: Topology): string | undefined {
  const slow = everyLayer(topology).filter(
    (layer) => updatesStatistics(layer, topology) && Number(layer.config.momentum) > MAX_MOMENTUM,
  );
  for (const { config } of slow) config.momentum = MAX_MOMENTUM;
  if (slow.length === 0) return undefined;
  return `The momentum of batch normalization is lowered to ${MAX_MOMENTUM}, so that its moving statistics keep up with the weights`;
}

function replaceFinalActivation(topology: Topology): string | undefined {
  const { uses, output } = unfold(topology);
  const last = finalLayer(topology);
  const replaced: string[] = [];
  for (let use: Use | undefined = uses[output - 1]; use; use = uses[use.inputs[0] - 1]) {
    const { layer }: Use = use;
    const activation = layer.class_name === 'ReLU' ? 'relu' : String(layer.config.activation);
    // A layer that is also used earlier needs its activation there.
    const isShared = uses.filter((other) => other.layer === layer).length > 1;
    if (SATURATING.test(activation) && /^(Dense|Conv2D|Activation|ReLU)$/.test(layer.class_name) && !isShared) {
      if (layer.class_name === 'ReLU')
        Object.assign(layer, { class_name: 'Activation', config: { name: layer.config.name } });
      layer.config.activation = layer === last ? 'softmax' : 'linear';
      replaced.push(activation);
    }
    if (!KEEPS_SCORES.test(layer.class_name)) break;
  }
  return replaced.length > 0
    ? `The model's final ${replaced.join(' and ')} is replaced by the softmax that the loss expects`
    : undefined;
}

function updatesStatistics({ class_name, config }: Topology, { frozen_statistics: frozen = [] }: Topology): boolean {
  return class_name === 'BatchNormalization' && config.trainable !== false && !frozen.includes(String(config.name));
}
