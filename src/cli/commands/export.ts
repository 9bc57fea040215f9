import { EXPORT_SETTINGS, type QuantizationReport, writeExport } from '../../engine/export/export-model.js';
import { type Command, JSON_FLAG } from '../command.js';
import { count, counted, percent, shortPath } from '../format.js';
import { printable } from '../terminal.js';

const HOW_TO_USE = {
  tfjs: 'Its model.json takes pixels from 0 to 1 and gives logits. The class names are in its userDefinedMetadata.',
  onnx: 'It takes "pixels" [batch, channels, height, width] from 0 to 1 and gives "logits". The class names are in its metadata.',
  safetensors:
    "mnist-train/runtime runs it. The weights are in tfjs's layouts, and the layers and class names are in its metadata.",
};

export const command: Command = {
  operands: { usage: 'RUN', min: 1, max: 1 },
  flags: { Flags: { ...EXPORT_SETTINGS, json: JSON_FLAG } },
  examples: [
    'mnist-train export runs/first --format onnx',
    'mnist-train export runs/first --format tfjs --output web/model',
    'mnist-train export runs/first --format safetensors --quantize int8',
  ],
  async run({ values: { json, ...options }, operands: [run], terminal }) {
    let report: QuantizationReport | undefined;
    const { format, path } = await writeExport(run, {
      ...options,
      onWarning: (message) => terminal.warn(message),
      onQuantized(given) {
        report = given;
      },
    });
    terminal.print(
      [`Wrote ${printable(shortPath(path))}`, ...(report ? linesOf(report) : []), HOW_TO_USE[format]].join('\n'),
    );
    if (json) terminal.printJson({ format, path, quantize: options.quantize, ...report });
    return 0;
  },
};

function linesOf({ bytes, accuracy }: QuantizationReport): string[] {
  const size = `Size      ${count(bytes.before)} bytes before, ${count(bytes.after)} after (${percent(bytes.after / bytes.before)})`;
  if (!accuracy) return [size];
  const { before, after, samples, data } = accuracy;
  return [
    size,
    `Accuracy  ${percent(before)} before, ${percent(after)} after, on ${counted(samples, 'sample')} of ${printable(data)}`,
  ];
}
