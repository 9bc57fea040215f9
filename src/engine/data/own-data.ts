// The user's own data as a Dataset. Loaded only when there is some, to keep MNIST's start quick.
import { basename, resolve } from 'node:path';
import type { Normalization } from '../core/values.js';
import { widened } from './colour.js';
import { type DataSource, type Dataset, type ImageForm, NO_SAMPLES } from './dataset.js';
import { findSplits } from './find-splits.js';
import type { ReadRequest } from './formats/format.js';
import { checksumsOf, datasetHash, recognise } from './identity.js';
import type { LabelledSamples, Target } from './labelled-samples.js';
import { checkSize, conform, readHeldSamples, requireLabels, unlabelledNote } from './labelled-samples.js';
import { type KnownSet, readManifest } from './manifest.js';
import { adapt } from './pictures/adapt.js';
import type { Look } from './pictures/look.js';
import { quote, refuse } from './refuse.js';
import type { ReadingChoices } from './settings.js';

export type Choices = ReadingChoices & Pick<ReadRequest, 'channels' | 'isForModel'>;

/** With its splits as the files have them, and a normalization only if one is published. */
export interface StoredDataset extends Omit<Dataset, 'normalization'> {
  normalization?: Normalization;
  /** What the hash is made of. The built-in MNIST leaves it out. */
  origin?: { checksums: string[]; labelNames: string[] };
}

export async function readOwnData(source: DataSource, choices: Choices): Promise<StoredDataset> {
  const notes: string[] = [];
  const [height, width] = choices.imageSize ?? [];
  const request = requestOf(choices, notes, choices.imageSize && { height, width });
  const found = await findSplits(source, choices.subset, request.note);
  // A lone split is the data, whatever it is called.
  const [only, ...more] = Object.values(found);
  const readers = more.length === 0 ? { train: only } : found;
  if (!readers.train) refuse(String(source), 'It has no training split. Add one, or give `data` one of its files.');

  const train = requireLabels(await readers.train(request));
  if (request.size) checkSize(train, request.size, '`imageSize`');
  const { indices, names } = train.labels;
  if (indices.every((index) => index === indices[0])) {
    const problem = `It has only one class, ${quote(names[indices[0]])}. Training needs at least two; check the labels.`;
    refuse(train.where, problem);
  }
  const { checksums, known } = identify(train, notes);
  const { titles: classes = names } = train.labels;
  const { pixels, ...size } = widened(train.where, train.images, request);
  const likeTrain = { ...request, size, channels: size.channels };
  const target = { ...size, description: 'the training data', namings: [classes, names] };

  const splits = { train: { pixels, labels: indices }, valid: NO_SAMPLES, test: NO_SAMPLES };
  for (const split of ['valid', 'test'] as const) {
    const contents = await readers[split]?.(likeTrain);
    if (contents?.labels) {
      const samples = requireLabels(contents);
      splits[split] = conform(samples, target, likeTrain);
      checksums.push(...checksumsOf(samples));
    } else if (contents) notes.push(unlabelledNote(contents));
  }
  const [name, hash] = [known?.title ?? nameOf(source), datasetHash(checksums, names)];
  const origin = { checksums, labelNames: names };
  return { name, hash, ...size, classes, normalization: known?.normalization, splits, notes, origin };
}

/** The samples of `source` to validate `dataset` on, and the hash and notes of both together. */
export async function readValidData(source: DataSource, dataset: StoredDataset, choices: Choices) {
  const { height, width, channels, classes, origin = { checksums: [dataset.hash], labelNames: classes } } = dataset;
  const notes = [...dataset.notes];
  const target = { height, width, description: 'the training data', namings: [classes, origin.labelNames] };
  const { held, samples } = await readAgainst(source, target, { ...choices, channels }, notes);
  return { samples, notes, hash: datasetHash([...origin.checksums, ...checksumsOf(held)], origin.labelNames) };
}

export async function readForModel(
  source: DataSource,
  model: ImageForm & Look,
  { crop, ...choices }: ReadingChoices & { crop?: boolean },
): Promise<Dataset> {
  const { height, width, channels, classes, normalization } = model;
  const notes: string[] = [];
  const target: Target = { height, width, description: 'the model', namings: [classes] };
  // A well-known set's files number its classes, also when they hold only some of its samples.
  if (Object.values(readManifest()).some((set) => String(set.classes) === String(classes))) {
    target.namings.push(classes.map((_, index) => String(index)));
  }
  const { held, samples, known } = await readAgainst(source, target, { ...choices, channels, isForModel: true }, notes);
  const [name, hash] = [known?.title ?? nameOf(source), datasetHash(checksumsOf(held), classes)];
  const adapted = await adapt({ ...held, images: { height, width, channels, pixels: samples.pixels } }, model, crop);
  if (adapted) notes.push(adapted);
  const splits = { train: NO_SAMPLES, valid: samples, test: NO_SAMPLES };
  return {
    name,
    hash,
    height,
    width,
    channels,
    classes,
    normalization,
    splits,
    notes,
    files: held.pictures?.map(({ where }) => where),
  };
}

async function readAgainst(source: DataSource, target: Target, choices: Choices, notes: string[]) {
  const request = requestOf(choices, notes, { height: target.height, width: target.width });
  const held = await readHeldSamples(await findSplits(source, choices.subset, request.note), request);
  const { known } = identify(held, notes);
  return { held, known, samples: conform(held, target, request) };
}

function requestOf(
  { labelColumn, channels, isForModel }: Choices,
  notes: string[],
  size: ReadRequest['size'],
): ReadRequest {
  return { size, labelColumn, channels, isForModel, note: (text) => noteOnce(notes, text) };
}

function noteOnce(notes: string[], text: string): void {
  if (!notes.includes(text)) notes.push(text);
}

/** Gives the samples of a well-known set its class names. */
function identify(samples: LabelledSamples, notes: string[]): { checksums: string[]; known?: KnownSet } {
  const checksums = checksumsOf(samples);
  const known = recognise(checksums, samples.labels.names);
  if (known) {
    samples.labels.titles ??= known.classes;
    noteOnce(notes, `Recognised by checksum as ${known.title}, by ${known.credit}`);
  }
  return { checksums, known };
}

function nameOf(source: DataSource): string {
  return typeof source === 'string' ? basename(resolve(source)) : 'arrays';
}
