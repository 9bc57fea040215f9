import { existsSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { writeAtomically } from '../files/atomic-write.js';
import { QUANTIZATIONS, type Quantization } from '../files/quantization.js';
import { EVALUATE_SETTINGS } from '../inference/evaluate.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from '../inference/open-model.js';
import { checkedGraph } from '../model/load-model.js';
import type { SavedModel } from '../model/trained-model.js';
import { checkNotRunFile } from '../runs/run-files.js';
import { encodeOnnx } from './onnx.js';
import { type AccuracyChange, accuracyChange } from './quantized-accuracy.js';
import { encodeSafetensorsModel } from './safetensors.js';
import { encodeTfjs } from './tfjs.js';

interface Exporter {
  /** The default name of the file or folder that it writes. */
  name: string;
  isFolder?: boolean;
  /** The file's contents, or those of the folder's files by name. */
  encode(model: SavedModel, quantization?: Quantization): Uint8Array | Record<string, Uint8Array>;
}

const FORMATS = {
  tfjs: { name: 'tfjs', isFolder: true, encode: encodeTfjs },
  onnx: { name: 'model.onnx', encode: encodeOnnx },
  safetensors: { name: 'model.safetensors', encode: encodeSafetensorsModel },
} satisfies Record<string, Exporter>;

export interface QuantizationReport {
  bytes: { before: number; after: number };
  /** Absent if there are no samples to score. */
  accuracy?: AccuracyChange;
}

export type ExportFormat = keyof typeof FORMATS;

export interface ExportOptions extends OpenOptions, Given<typeof EXPORT_SETTINGS & typeof REPORT_SETTINGS> {}

const FORMAT_NAMES = Object.keys(FORMATS) as ExportFormat[];

export const EXPORT_SETTINGS = {
  format: setting.choice({
    help: 'The export format',
    of: FORMAT_NAMES,
    otherwise: "inferred from the output's extension",
  }),
  output: setting.path({
    help: 'The file to write, or a folder to write into',
    of: 'a file or folder',
    otherwise: "the run's export/",
  }),
  quantize: setting.choice({
    help: 'Store the weights in fewer bits, and report the size and the accuracy before and after',
    of: QUANTIZATIONS,
  }),
  data: {
    ...EVALUATE_SETTINGS.data,
    help: "Labelled data on which to measure a quantized export's accuracy",
    otherwise: "the run's held-out samples",
  },
  checkpoint: CHECKPOINT,
};

const REPORT_SETTINGS = {
  onQuantized: setting.custom(
    { help: 'Called with the size and the accuracy before and after quantization', allowed: 'a function' },
    (value): value is (report: QuantizationReport) => void => typeof value === 'function',
  ),
};

export async function writeExport(
  source: ModelOrRun,
  options: ExportOptions,
): Promise<{ format: ExportFormat; path: string }> {
  const settings = { ...EXPORT_SETTINGS, ...REPORT_SETTINGS, ...OPEN_SETTINGS };
  const { output, quantize, data, onQuantized } = checkGiven(settings, options);
  if (data !== undefined && !quantize)
    refuseOption('`data` is only for measuring what `quantize` loses. Leave it out.');
  const named = FORMAT_NAMES.find((name) => output?.toLowerCase().endsWith(`.${name}`));
  const format = options.format ?? named;
  if (!format) refuseOption(`Say which \`format\` to write: ${FORMAT_NAMES.join(', ')}.`);
  if (named && named !== format)
    refuseOption(`${output} has the extension .${named}, but \`format\` is ${format}. Change one of them.`);
  const { model, run } = await openModel(source, options);
  checkedGraph(model);
  const exporter: Exporter = FORMATS[format];
  if (output === undefined && !run) refuseOption('Say where to write the model, with `output`.');
  const path = output === undefined ? join(run?.dir ?? '', 'export', exporter.name) : destination(output, exporter);
  checkNotRunFile(path);
  const extension = extname(exporter.name);
  if (!exporter.isFolder && existsSync(path) && extname(path).toLowerCase() !== extension) {
    refuseOption(`${output} already exists, and does not have the extension ${extension}. Give \`output\` a new file.`);
  }
  const filesOf = (quantization?: Quantization): [string, Uint8Array][] => {
    const encoded = exporter.encode(model, quantization);
    if (encoded instanceof Uint8Array) return [[path, encoded]];
    return Object.entries(encoded).map(([name, bytes]) => [join(path, name), bytes]);
  };
  const files = filesOf(quantize);
  // Measured first, so that unreadable `data` leaves nothing written.
  const accuracy = quantize && onQuantized && (await accuracyChange(source, model, quantize, options));
  for (const [file, bytes] of files) writeAtomically(file, bytes);
  if (quantize && onQuantized) {
    const [before, after] = [filesOf(), files].map((all) => all.reduce((sum, [, bytes]) => sum + bytes.length, 0));
    onQuantized({ bytes: { before, after }, accuracy });
  }
  return { format, path };
}

function destination(output: string, { name, isFolder }: Exporter): string {
  const path = resolve(output);
  const existing = existsSync(path) ? statSync(path) : undefined;
  // Users often give the path of model.json, because that is what loadLayersModel takes.
  if (isFolder && basename(path) === 'model.json' && !existing?.isDirectory()) return dirname(path);
  if (isFolder && existing?.isFile())
    refuseOption(`${output} is a file, but this format writes a folder. Give \`output\` a folder.`);
  const namesFolder = /[\\/]$/.test(output) || (existing ? existing.isDirectory() : extname(path) === '');
  return !isFolder && namesFolder ? join(path, name) : path;
}
