import { EXPORT_SETTINGS, writeExport } from '../../engine/export/export-model.js';
import { type Command, JSON_FLAG } from '../command.js';
import { shortPath } from '../format.js';
import { printable } from '../terminal.js';

const HOW_TO_USE = {
  tfjs: 'Its model.json takes pixels from 0 to 1 and gives logits. The class names are in its userDefinedMetadata.',
  onnx: 'It takes "pixels" [batch, channels, height, width] from 0 to 1 and gives "logits". The class names are in its metadata.',
  safetensors: "The weights are in tfjs's layouts. The layers, normalization and class names are in its metadata.",
};

export const command: Command = {
  operands: { usage: 'RUN', min: 1, max: 1 },
  flags: { Flags: { ...EXPORT_SETTINGS, json: JSON_FLAG } },
  examples: [
    'mnist-train export runs/first --format onnx',
    'mnist-train export runs/first --format tfjs --output web/model',
  ],
  async run({ values: { json, ...options }, operands: [run], terminal }) {
    const { format, path } = await writeExport(run, { ...options, onWarning: (message) => terminal.warn(message) });
    terminal.print(`Wrote ${printable(shortPath(path))}\n${HOW_TO_USE[format]}`);
    if (json) terminal.printJson({ format, path });
    return 0;
  },
};
