import { isUsageError, MnistTrainError } from '../engine/core/errors.js';
import { packageVersion } from '../engine/core/package.js';
import { didYouMean } from '../engine/core/suggest.js';
import { allFlags, type Command } from './command.js';
import { COMMANDS } from './commands/index.js';
import { parseFlags } from './flags.js';
import { helpText } from './help.js';
import { Terminal } from './terminal.js';

/** Runs one command line, and returns its exit code. */
export async function runCommandLine(args: string[]): Promise<number> {
  const terminal = new Terminal();
  try {
    const line = args[0] === 'help' ? [...args.slice(1), '--help'] : args;
    const named = line.length > 0 && !line[0].startsWith('-');
    const [name, rest] = named ? [line[0], line.slice(1)] : ['train', line];
    const command = await loadCommand(name);
    if (rest.includes('--help') || rest.includes('-h')) terminal.print(helpText(name, command));
    else if (rest.includes('--version')) terminal.print(packageVersion());
    else {
      const { values, operands } = parseFlags(rest, allFlags(command));
      checkOperands(name, command, operands);
      if (values.json) terminal.reserveStdoutForJson();
      return await command.run({ values, operands, terminal });
    }
    return 0;
  } catch (error) {
    const expected = error instanceof MnistTrainError;
    terminal.error(expected ? error.message : String(error instanceof Error ? error.stack : error));
    return isUsageError(error) ? 2 : 1;
  }
}

async function loadCommand(name: string): Promise<Command> {
  if (Object.hasOwn(COMMANDS, name)) return (await COMMANDS[name].load()).command;
  const names = Object.keys(COMMANDS);
  const hint = didYouMean(name, names) || ` Commands: ${names.join(', ')}.`;
  throw new MnistTrainError('INVALID_OPTION', `Unknown command ${name}.${hint}`);
}

function checkOperands(name: string, command: Command, operands: string[]): void {
  const { usage, min, max } = command.operands ?? { usage: '', min: 0, max: 0 };
  if (operands.length >= min && operands.length <= max) return;
  const problem = operands.length < min ? 'An argument is missing' : `Unexpected argument ${operands[max]}`;
  if (name === 'train' && Object.hasOwn(COMMANDS, operands[0])) {
    throw new MnistTrainError('INVALID_OPTION', `The command comes first: mnist-train ${operands[0]} [flags]`);
  }
  throw new MnistTrainError('INVALID_OPTION', `${problem}. Usage: mnist-train ${`${name} ${usage}`.trim()} [flags]`);
}
