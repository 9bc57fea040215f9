// Reads the user's own data. This module is imported lazily, so that MNIST runs start quickly.
import { basename, dirname, resolve } from 'node:path';
import { adapt } from '../images/adapt.js';
import type { ImageProfile } from '../images/framing.js';
import { ifExactlyGrey, lacksColour, widened } from './colour.js';
import {
  type Answers,
  type DataSource,
  type Dataset,
  type ImageForm,
  NO_SAMPLES,
  type Source,
  type SourceData,
} from './dataset.js';
import { findSplits } from './detect/find-splits.js';
import { LAYOUT_FILE, quote, refuse } from './errors.js';
import type { ReadRequest, SplitContents } from './formats/format.js';
import { checksumsOf, datasetHash, recognise } from './identity.js';
import type { LabelledSamples, Target } from './labelled-samples.js';
import {
  checkSize,
  conform,
  readHeldOutSamples,
  requireLabels,
  unlabelledNote,
  withoutUnlabelled,
} from './labelled-samples.js';
import { type KnownSet, readManifest } from './manifest.js';
import { DATA_RULES, type DataRules } from './rules.js';
import type { ReadingChoices } from './settings.js';
import { inferInto } from './spec.js';

export interface Choices extends ReadingChoices, Pick<ReadRequest, 'channels' | 'isForModel' | 'pixelRanges'> {
  /** What was inferred when the same files were read before. */
  answers?: Answers;
  rules?: DataRules;
}

export async function readOwnData(source: DataSource, choices: Choices): Promise<SourceData> {
  const notes: string[] = [];
  const answers = { ...choices.answers };
  const [height, width] = choices.imageSize ?? (answers['image size'] as number[] | undefined) ?? [];
  const request = requestOf(choices, notes, height ? { height, width } : undefined, answers);
  const found = await findSplits(source, choices.subset, request);
  // A single split is used for training, whatever its name.
  const [only, ...more] = Object.values(found);
  const readers = more.length === 0 ? { train: only } : found;
  if (!readers.train) refuse(String(source), 'It has no training split. Add one, or give `data` one of its files.');

  const read = await readers.train(request);
  const isFaint = typeof source === 'string' && request.channels === undefined && lacksColour(read);
  const train = labelled(isFaint ? await inGrey(read, readers.train, request) : read, choices, request);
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
  answers['image size'] = [size.height, size.width];
  const pixelRanges = { ...request.pixelRanges };

  const samples = { train: { pixels, labels: indices }, valid: NO_SAMPLES, test: NO_SAMPLES, validData: NO_SAMPLES };
  const files: SourceData['files'] = { train: filesOf(train) };
  const published: Source[] = known ? ['train'] : [];
  for (const split of ['valid', 'test'] as const) {
    const contents = await readers[split]?.(likeTrain);
    if (contents?.labels) {
      const heldOut = labelled(contents, choices, request);
      samples[split] = conform(heldOut, target, likeTrain);
      files[split] = filesOf(heldOut);
      checksums.push(...checksumsOf(heldOut));
      if (recognise(checksums.slice(-2), names)) published.push(split);
    } else if (contents) notes.push(unlabelledNote(contents));
  }
  const [name, hash] = [known?.title ?? nameOf(source), datasetHash(checksums, names)];
  const origin = { checksums, labelNames: names };
  return {
    name,
    hash,
    ...size,
    classes,
    normalization: known?.normalization,
    samples,
    files,
    published,
    answers,
    notes,
    origin,
    ...(Object.keys(pixelRanges).length > 0 && { pixelRanges }),
  };
}

/** Adds `source` as validation data. The hash and the notes then cover both. */
export async function withValidData(data: SourceData, source: DataSource, choices: Choices): Promise<SourceData> {
  const { height, width, channels, classes, origin = { checksums: [data.hash], labelNames: classes } } = data;
  const notes = [...data.notes];
  const answers = { ...(choices.answers?.validData as Answers | undefined) };
  const target = { height, width, description: 'the training data', namings: [classes, origin.labelNames] };
  const { heldOut, samples, known } = await readAgainst(
    source,
    target,
    { ...choices, channels, pixelRanges: data.pixelRanges },
    notes,
    answers,
  );
  return {
    ...data,
    hash: datasetHash([...origin.checksums, ...checksumsOf(heldOut)], origin.labelNames),
    samples: { ...data.samples, validData: samples },
    files: { ...data.files, validData: filesOf(heldOut) },
    published: known ? [...data.published, 'validData'] : data.published,
    answers: { ...data.answers, validData: answers },
    notes,
  };
}

export async function readForModel(
  source: DataSource,
  model: ImageForm & ImageProfile,
  { crop, ...choices }: ReadingChoices & { crop?: boolean },
): Promise<Dataset> {
  const { height, width, channels, classes, normalization } = model;
  const notes: string[] = [];
  const target: Target = { height, width, description: 'the model', namings: [classes] };
  // A well-known dataset's files use numeric labels, even when they hold only a subset of its samples.
  if (Object.values(readManifest()).some((set) => String(set.classes) === String(classes))) {
    target.namings.push(classes.map((_, index) => String(index)));
  }
  const { heldOut, samples, known } = await readAgainst(
    source,
    target,
    { ...choices, channels, isForModel: true, pixelRanges: model.intensity?.pixelRanges },
    notes,
  );
  const [name, hash] = [known?.title ?? nameOf(source), datasetHash(checksumsOf(heldOut), classes)];
  const adapted = await adapt({ ...heldOut, images: { height, width, channels, pixels: samples.pixels } }, model, crop);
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
    rows: { valid: heldOut.rows },
    files: { valid: filesOf(heldOut) },
  };
}

async function readAgainst(
  source: DataSource,
  target: Target,
  choices: Choices,
  notes: string[],
  answers: Answers = {},
) {
  const request = requestOf(choices, notes, { height: target.height, width: target.width }, answers);
  const contents = await readHeldOutSamples(await findSplits(source, choices.subset, request), request);
  const heldOut = labelled(contents, choices, request);
  const { known } = identify(heldOut, notes);
  return { heldOut, known, samples: conform(heldOut, target, request) };
}

function requestOf(choices: Choices, notes: string[], size: ReadRequest['size'], answers: Answers): ReadRequest {
  const { labelColumn, channels, isForModel, rules: { doubt, scalesSplitsApart } = DATA_RULES } = choices;
  const note = (text: string): void => noteOnce(notes, text);
  const pixelRanges = scalesSplitsApart ? undefined : { ...choices.pixelRanges };
  return { size, labelColumn, channels, isForModel, pixelRanges, note, doubt, infer: inferInto(answers) };
}

function labelled(contents: SplitContents, { rules }: Choices, { note }: ReadRequest): LabelledSamples {
  const samples = requireLabels(contents);
  return rules?.labelled?.(samples) ?? withoutUnlabelled(samples, note);
}

/** Faintly tinted images are read again, because a reader converts to greyscale more precisely than bytes allow. */
async function inGrey(
  contents: SplitContents,
  read: (request: ReadRequest) => Promise<SplitContents>,
  request: ReadRequest,
): Promise<SplitContents> {
  const images = ifExactlyGrey(contents.where, contents.images);
  return images ? { ...contents, images } : read({ ...request, channels: 1 });
}

function filesOf({ pictures }: SplitContents): string[] | undefined {
  return pictures?.map(({ where }) => where);
}

function noteOnce(notes: string[], text: string): void {
  if (!notes.includes(text)) notes.push(text);
}

/** Recognizes a well-known dataset, and gives the samples its class names. */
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
  if (typeof source !== 'string') return 'arrays';
  const path = resolve(source);
  return basename(basename(path) === LAYOUT_FILE ? dirname(path) : path);
}
