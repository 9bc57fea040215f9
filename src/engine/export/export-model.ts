import { existsSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from '../inference/open-model.js';
import { checkedGraph } from '../model/load-model.js';
import type { SavedModel } from '../model/trained-model.js';
import { checkNotRunFile } from '../runs/run-files.js';
import { writeOnnx } from './onnx.js';
import { writeSafetensors } from './safetensors.js';
import { writeTfjs } from './tfjs.js';

interface Exporter {
  /** The default name of the file or folder that it writes. */
  name: string;
  isFolder?: boolean;
  write(path: string, model: SavedModel): void;
}

const FORMATS = {
  tfjs: { name: 'tfjs', isFolder: true, write: writeTfjs },
  onnx: { name: 'model.onnx', write: writeOnnx },
  safetensors: { name: 'model.safetensors', write: writeSafetensors },
} satisfies Record<string, Exporter>;

export type ExportFormat = keyof typeof FORMATS;

export interface ExportOptions extends OpenOptions, Given<typeof EXPORT_SETTINGS> {}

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
  checkpoint: CHECKPOINT,
};

export async function writeExport(
  source: ModelOrRun,
  options: ExportOptions,
): Promise<{ format: ExportFormat; path: string }> {
  const { output } = checkGiven({ ...EXPORT_SETTINGS, ...OPEN_SETTINGS }, options);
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
  exporter.write(path, model);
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
