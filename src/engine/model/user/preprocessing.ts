// Removes the layers that prepare an image, since the engine does that work itself on every backend: Keras's preprocessing
// layers, and the normalization and temperature layers of our own tfjs export.

import type { Normalization } from '../../core/values.js';
import { givenNormalization } from '../../data/normalization.js';
import type { Topology } from '../model.js';
import {
  declaredInput,
  everyLayer,
  finalLayer,
  type GraphLayer,
  isContainer,
  layersOf,
  type Reference,
  unfold,
} from '../topology.js';
import type { SavedModel } from '../trained-model.js';

/** These layers do nothing outside training. RandomCrop is not listed, because it takes a centre crop then. */
const AUGMENTATION =
  /^(Random(Flip|Translation|Rotation|Zoom|Height|Width|Contrast|Brightness|Shear|Hue|Saturation|Sharpness|Grayscale|Invert|Erasing|Posterization|Perspective|GaussianBlur|ElasticTransform|ColorJitter|ColorDegeneration)|RandAugment|AugMix|MixUp|CutMix)$/;
/** tfjs has no RandomCrop, and its CenterCrop samples slightly different pixels than Keras's. */
const CROP = /^(RandomCrop|CenterCrop)$/;
const BEFORE_A_CROP = /^(Rescaling|ZeroPadding2D|Resizing|RandomCrop|CenterCrop)$/;
/** Keras's lower bound on the standard deviation. */
const EPSILON = 1e-7;

/** Returns a saved weight, and marks it as used. */
export type TakeWeight = (name: string) => ArrayLike<number> | undefined;

/** Rewrites or removes Keras's preprocessing layers in place, and returns notes for the user. */
export function withoutKerasPreprocessing(topology: Topology, takeWeight: TakeWeight): string[] {
  const augmenting = everyLayer(topology).filter(({ class_name }) => AUGMENTATION.test(class_name));
  removeLayers(topology, (layer) => augmenting.includes(layer));
  for (const layer of everyLayer(topology)) if (layer.class_name === 'Normalization') asRescaling(layer, takeWeight);
  settleSizes(topology);
  if (augmenting.length === 0) return [];
  const kinds = [...new Set(augmenting.map(({ class_name }) => class_name))].join(', ');
  return [`The model's own augmentation (${kinds}) is left out. \`augment\` controls the run's augmentation`];
}

function asRescaling(layer: Topology, takeWeight: TakeWeight): void {
  const { name, axis, invert, batch_input_shape } = layer.config;
  const [mean, variance] = ['mean', 'variance'].map((weight) => {
    const values = Array.from<unknown>(takeWeight(`${name}/${weight}`) ?? [layer.config[weight]].flat(Infinity));
    if (values.every((value) => typeof value === 'number')) return values;
    throw new Error(`layer ${name} has no saved ${weight}. Call its adapt() before saving, or remove it`);
  });
  takeWeight(`${name}/count`);
  if (invert || (mean.length > 1 && ![-1, 3].includes(Number(axis)))) {
    throw new Error(`layer ${name} is a Normalization that is inverted, or not along the last axis. Remove it`);
  }
  const scale = variance.map((value) => 1 / Math.max(Math.sqrt(value), EPSILON));
  const offset = mean.map((value, i) => -value * scale[i % scale.length]);
  layer.class_name = 'Rescaling';
  layer.config = { name, batch_input_shape: batch_input_shape ?? null, scale, offset };
}

/** Removes any resize or crop that leaves the size unchanged, and rewrites the others in a form that tfjs reads. */
function settleSizes(topology: Topology): void {
  let size = (declaredInput(topology) ?? []).slice(0, 2).map(Number);
  const idle: Topology[] = [];
  for (const layer of leadingLayers(topology, ({ class_name }) => BEFORE_A_CROP.test(class_name))) {
    const { name, height, width, padding, batch_input_shape = null } = layer.config;
    if (padding) size = (padding as number[][]).map(([before, after], axis) => before + size[axis] + after);
    if (height === undefined) continue;
    const excess = [height, width].map((side, axis) => size[axis] - Number(side));
    size = [height, width].map(Number);
    if (excess.every((pixels) => pixels === 0)) idle.push(layer);
    else if (CROP.test(layer.class_name) && excess.every((pixels) => pixels >= 0)) {
      const cropping = excess.map((pixels) => [Math.floor(pixels / 2), Math.ceil(pixels / 2)]);
      Object.assign(layer, { class_name: 'Cropping2D', config: { name, batch_input_shape, cropping } });
    }
  }
  removeLayers(topology, (layer) => idle.includes(layer));
  for (const { class_name, config } of everyLayer(topology)) {
    if (class_name === 'Resizing' && !config.pad_to_aspect_ratio) delete config.fill_mode;
  }
}

/** Removes the Rescaling layers that the model starts with, in place, and returns what they did to each channel. */
export function takeOwnScaling(topology: Topology, channels: number): Normalization[] | undefined {
  const byChannel = (setting: unknown): number[] | undefined => {
    const values = [setting ?? 0].flat().map(Number);
    const first = Array.from({ length: channels }, (_, channel) => values[channel % values.length]);
    return values.every((value, i) => value === first[i % channels] && Number.isFinite(value)) ? first : undefined;
  };
  const isFoldable = ({ class_name, config }: Topology): boolean =>
    class_name === 'Rescaling' && Boolean(byChannel(config.scale)?.every((it) => it > 0) && byChannel(config.offset));
  const layers = leadingLayers(topology, (layer) => /^(Reshape|Flatten)$/.test(layer.class_name) || isFoldable(layer));
  const scalings = layers.filter(isFoldable);
  if (scalings.length === 0) return undefined;
  removeLayers(topology, (layer) => scalings.includes(layer));
  return Array.from({ length: channels }, (_, channel) =>
    scalings.reduce(
      ({ mean, std }, { config }) => {
        const [scale, offset] = [config.scale, config.offset].map((setting) => byChannel(setting)?.[channel] ?? 0);
        return { mean: mean - (offset * std) / scale, std: std / scale };
      },
      { mean: 0, std: 1 },
    ),
  );
}

/** The leading layers that the whole input passes through, up to the first that is rejected, shared or bypassed. */
function leadingLayers(topology: Topology, accepts: (layer: Topology) => boolean): Topology[] {
  const { uses } = unfold(topology);
  const isLink = ({ layer }: (typeof uses)[number], tensor: number): boolean =>
    accepts(layer) &&
    uses.every((use, index) => index === tensor || (use.layer !== layer && !use.inputs.includes(tensor)));
  const end = uses.findIndex((use, tensor) => !isLink(use, tensor));
  return uses.slice(0, end < 0 ? undefined : end).map(({ layer }) => layer);
}

/** Removes single-input, single-output layers from a model, in place. A nested model left empty is removed too. */
function removeLayers(container: Topology, isUnwanted: (layer: Topology) => boolean): void {
  for (const layer of layersOf(container)) {
    const wasEmpty = isContainer(layer) && isEmpty(layer);
    if (isContainer(layer)) removeLayers(layer, isUnwanted);
    if (isContainer(layer) ? wasEmpty || !isEmpty(layer) : !isUnwanted(layer)) continue;
    if (container.class_name === 'Sequential') removeFromSequence(container, layer);
    else removeFromGraph(container, layer);
  }
}

function isEmpty(container: Topology): boolean {
  return layersOf(container).every(({ class_name }) => class_name === 'InputLayer');
}

/** The first layer may be the one that declares the input. */
function removeFromSequence(container: Topology, layer: Topology): void {
  const layers = layersOf(container);
  const { name, batch_input_shape } = (isContainer(layer) ? (layersOf(layer)[0] ?? layer) : layer).config;
  const shape = batch_input_shape ?? layer.config.batch_input_shape;
  const input = { class_name: 'InputLayer', config: { name, batch_input_shape: shape, dtype: 'float32' } };
  container.config.layers = layers.flatMap((other) =>
    other !== layer ? other : layer === layers[0] && shape ? input : [],
  );
}

/** Connects the layer's consumers to the layer's input. */
function removeFromGraph(container: Topology, layer: GraphLayer): void {
  const calls = layer.inbound_nodes ?? [];
  const bypassed = (reference: Reference): Reference => {
    const [name, use, , ...rest] = reference;
    if (name !== layer.config.name) return reference;
    // A nested model's use 0 is its own definition.
    const [[source, sourceUse, output]] = calls[use - Number(isContainer(layer))];
    return [source, sourceUse, output, ...rest];
  };
  const others = layersOf(container).filter((other) => other !== layer);
  for (const other of others) other.inbound_nodes &&= other.inbound_nodes.map((reads) => reads.map(bypassed));
  container.config.layers = others;
  container.config.output_layers = (container.config.output_layers as Reference[]).map(bypassed);
}

/** Moves a tfjs export's built-in rescaling back into `normalization`. Any other model is returned unchanged. */
export function withoutRescaling(model: SavedModel): SavedModel {
  const { mean, std, byChannel } = model.normalization;
  const topology = structuredClone(model.topology);
  const scaling = mean === 0 && std === 1 && !byChannel ? takeOwnScaling(topology, model.channels) : undefined;
  if (!scaling) return model;
  const last = finalLayer(topology);
  if (model.temperature !== undefined && last?.class_name === 'Rescaling') removeLayers(topology, (it) => it === last);
  const moments = [...scaling.map(({ mean }) => mean), ...scaling.map(({ std }) => std)];
  return { ...model, topology, normalization: givenNormalization(moments, scaling.length) };
}
