import type { Setting } from '../engine/core/settings.js';
import type { Command } from './command.js';
import { COMMANDS } from './commands/index.js';
import { flagOf } from './flags.js';

const PLACEHOLDERS: Record<Setting['form'], string> = {
  switch: '',
  number: ' N',
  numbers: ' N,N',
  text: ' TEXT',
  texts: ' TEXT',
};
const FIRST_COLUMN = 30;

export function helpText(name: string, { operands, flags, examples = [] }: Command): string {
  const isDefault = name === 'train';
  const usage = ['mnist-train', isDefault ? '[command]' : name, operands?.usage, '[flags]'].filter(Boolean).join(' ');
  const commands = Object.entries(COMMANDS).map(([command, { summary }]) => row(command, summary));
  const sections = [
    [`Usage: ${usage}`],
    isDefault ? ['Commands (each has its own --help)', ...commands] : [COMMANDS[name].summary],
    ...Object.entries(flags).map(([heading, table]) => [
      heading,
      ...Object.entries(table).map(([key, { form, help }]) => row(flagOf(key) + PLACEHOLDERS[form], help)),
    ]),
    ['Examples', ...examples.map((example) => `  ${example}`)].slice(examples.length > 0 ? 0 : 1),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function row(term: string, meaning: string): string {
  return `  ${term.padEnd(FIRST_COLUMN)} ${meaning}`;
}
