// Logs the model's predictions on the validation images: the gallery, the confusion matrix and the worst mistakes.
import type { Context, EvalBatchEvent } from '../../index.js';
import { percent } from '../support.js';
import { accuracyBars, confusionList } from './class-lists.js';
import type { StoreEncoder, Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import { markdownCells } from './markdown.js';
import {
  type Bounds,
  ContactSheet,
  heatMap,
  heatMapBounds,
  imageCells,
  MAX_CAPTIONED_CLASSES,
  RIGHT,
  shortNames,
  WRONG,
} from './pictures.js';
import { SPLIT_COLOURS } from './series.js';

const MISTAKES = 8;

export const PICTURES = {
  gallery: '/mnist/gallery_sheet',
  mistakes: '/mnist/mistakes',
  confusion: '/mnist/confusion_map',
  classAccuracy: '/mnist/accuracy_by_class',
  classBars: '/mnist/accuracy_by_class/text',
  confusionList: '/mnist/confusion_matrix/text',
};

/** The bounds of each picture, for the dashboard's 2D views. */
export interface Pictures {
  gallery?: Bounds;
  mistakes: Bounds;
  confusion: Bounds;
  isMatrixCaptioned: boolean;
}

type Answer = { sample: number; predicted: number; confidence: number };

/** The results so far of the current validation pass. Plain data, so that a run can resume in the middle of one. */
export type ValidationResults = {
  seen: number;
  /** [true class, predicted class] */
  confusion: number[];
  previews: Answer[];
  /** The most confident first. */
  mistakes: Answer[];
};

export class ValidationLogger {
  /** Undefined if the run has no validation images. */
  readonly pictures?: Pictures;
  readonly #images: ReturnType<Context['samples']>;
  readonly #classes: string[];
  readonly #shortNames: string[];
  readonly #previews: number;
  readonly #gallery: ContactSheet;
  readonly #mistakes: ContactSheet;

  constructor(
    private readonly encoder: StoreEncoder,
    context: Context,
    previews: number,
    public findings: ValidationResults | null = null,
  ) {
    this.#images = context.samples('valid');
    this.#classes = context.run.classes;
    this.#previews = Math.min(previews, this.#images.labels.length);
    this.#shortNames = shortNames(this.#classes);
    const hasLongCaptions = this.#classes.some((name) => name.length > 3);
    this.#gallery = new ContactSheet(this.#images, this.#previews, hasLongCaptions);
    this.#mistakes = new ContactSheet(this.#images, MISTAKES, hasLongCaptions);
    if (this.#images.labels.length === 0) return;
    const gallery = this.#previews > 0 ? this.#gallery.bounds : undefined;
    this.pictures = {
      gallery,
      mistakes: this.#mistakes.bounds,
      confusion: heatMapBounds(this.#classes.length),
      isMatrixCaptioned: this.#classes.length <= MAX_CAPTIONED_CLASSES,
    };
  }

  logGalleryImages(): void {
    const { pixels, height, width, channels } = this.#images;
    const size = height * width * channels;
    const samples = Array.from({ length: this.#previews }, (_, sample) => sample);
    for (const sample of samples) {
      const image = pixels.subarray(sample * size, (sample + 1) * size);
      this.encoder.log(galleryEntity(sample), {}, ...imageCells(image, width, height));
    }
    if (samples.length > 0) this.encoder.log(`${PICTURES.gallery}/image`, {}, ...this.#gallery.image(samples));
  }

  /** Runs and logs a validation pass for the current weights, which have not been shown yet. */
  async showCurrentWeights({ predict }: Context, times: Times): Promise<void> {
    this.findings = null;
    this.add({ first: 0, predictions: await predict(this.#images.pixels) });
    this.finish(times);
  }

  add({ first, predictions: { classes, probabilities } }: Pick<EvalBatchEvent, 'first' | 'predictions'>): void {
    const count = this.#classes.length;
    this.findings ??= { seen: 0, confusion: new Array(count * count).fill(0), previews: [], mistakes: [] };
    const { confusion, previews, mistakes } = this.findings;
    this.findings.seen += classes.length;
    for (let i = 0; i < classes.length; i++) {
      const sample = first + i;
      const label = this.#images.labels[sample];
      const predicted = classes[i];
      const confidence = probabilities[i * count + predicted];
      confusion[label * count + predicted]++;
      if (sample < this.#previews) previews.push({ sample, predicted, confidence });
      if (predicted === label || confidence <= (mistakes[MISTAKES - 1]?.confidence ?? 0)) continue;
      mistakes.push({ sample, predicted, confidence });
      mistakes.sort((one, other) => other.confidence - one.confidence).splice(MISTAKES);
    }
  }

  /** A validation that was cut short is not shown. */
  finish(times: Times): void {
    const { findings } = this;
    this.findings = null;
    if (findings?.seen !== this.#images.labels.length) return;
    this.#logPreviews(findings.previews, times);
    this.#logMistakes(findings.mistakes, times);
    this.#logConfusion(findings.confusion, times);
  }

  #logPreviews(answers: Answer[], times: Times): void {
    const { Scalars, TextLog } = DATA;
    for (const answer of answers) {
      const entity = galleryEntity(answer.sample);
      this.encoder.log(`${entity}/prediction`, times, Scalars.scalars.of(answer.predicted));
      this.encoder.log(`${entity}/label`, times, Scalars.scalars.of(this.#images.labels[answer.sample]));
      this.encoder.log(`${entity}/text`, times, TextLog.text.of(this.#describe(answer)));
    }
    if (answers.length === 0) return;
    this.encoder.log(`${PICTURES.gallery}/captions`, times, ...this.#gallery.captions(answers.map(this.#caption)));
  }

  #logMistakes(answers: Answer[], times: Times): void {
    const entity = PICTURES.mistakes;
    this.encoder.log(`${entity}/image`, times, ...this.#mistakes.image(answers.map(({ sample }) => sample)));
    this.encoder.log(`${entity}/captions`, times, ...this.#mistakes.captions(answers.map(this.#caption)));
    const lines = answers.map((answer) => `Image ${answer.sample}: ${this.#describe(answer)}`);
    this.encoder.log(`${entity}/text`, times, DATA.TextDocument.text.of(lines.join('\n') || 'No mistakes'));
  }

  #logConfusion(confusion: number[], times: Times): void {
    const { BarChart, Tensor } = DATA;
    const count = this.#classes.length;
    const rows = this.#classes.map((_, label) => confusion.slice(label * count, (label + 1) * count));
    const totals = rows.map((row) => row.reduce((sum, images) => sum + images, 0));
    const matrix = Tensor.data.of({ shape: [count, count], names: ['label', 'prediction'], buffer: confusion });
    this.encoder.log('/mnist/confusion_matrix', times, matrix, Tensor.value_range.of([0, Math.max(...totals)]));

    const { image, captions } = heatMap(rows, totals, this.#classes);
    this.encoder.log(`${PICTURES.confusion}/image`, times, ...image);
    if (captions) this.encoder.log(`${PICTURES.confusion}/captions`, times, ...captions);

    const accuracies = rows.map((row, label) => row[label] / Math.max(1, totals[label]));
    const bars = BarChart.values.of({ shape: [count], names: ['class'], buffer: accuracies });
    this.encoder.log(PICTURES.classAccuracy, times, bars, BarChart.color.of(SPLIT_COLOURS.valid));
    this.encoder.log(PICTURES.classBars, times, ...markdownCells(accuracyBars(rows, totals, this.#classes)));
    this.encoder.log(PICTURES.confusionList, times, ...markdownCells(confusionList(rows, totals, this.#classes)));
  }

  #describe({ sample, predicted, confidence }: Answer): string {
    const label = this.#classes[this.#images.labels[sample]];
    return `predicted ${this.#classes[predicted]} (${percent(confidence)}), label ${label}`;
  }

  readonly #caption = ({ sample, predicted, confidence }: Answer) => {
    const label = this.#images.labels[sample];
    const answer = `${this.#shortNames[predicted]} (${Math.round(100 * confidence)}%)`;
    if (predicted === label) return { text: answer, colour: RIGHT };
    return { text: `${answer}, is ${this.#shortNames[label]}`, colour: WRONG };
  };
}

function galleryEntity(sample: number): string {
  return `/mnist/gallery/sample_${String(sample).padStart(2, '0')}`;
}
