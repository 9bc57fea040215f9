import { packageVersion } from '../engine/core/environment.js';
import { isUsageError, MnistTrainError, refuseOption } from '../engine/core/errors.js';
import { didYouMean } from '../engine/core/settings.js';
import type { SpareThreads } from '../engine/parallel/threads.js';
import { allFlags, type Command, type Invocation } from './command.js';
import { COMMANDS } from './commands/index.js';
import { declareFlags, flagOf, newParser, plainFlags, valuesOf } from './flags.js';
import { Terminal } from './terminal.js';
import { Wording } from './wording.js';

const DEFAULT = 'train';
const MAX_HELP_WIDTH = 120;

/** Runs one command line, and returns its exit code once all its output is written. */
export async function runCommandLine(args: string[], threads?: SpareThreads): Promise<number> {
  const terminal = new Terminal();
  const exitCode = await dispatch(args, { terminal, threads });
  await threads?.close();
  return (await terminal.drain()) ? exitCode : exitCode || 1;
}

async function dispatch(args: string[], context: Pick<Invocation, 'terminal' | 'threads'>): Promise<number> {
  const { terminal } = context;
  try {
    if (args[0] === 'completion' || args[0] === '--get-yargs-completions') return await complete(args);
    const line = args[0] === 'help' ? [...args.slice(1), '--help'] : args;
    const [name, ...rest] = line.length > 0 && !line[0].startsWith('-') ? line : [DEFAULT, ...line];
    const general = await loadCommand(name);
    const command = (await general.forLine?.(rest, terminal)) ?? general;
    if (rest.includes('--help') || rest.includes('-h')) terminal.print(await helpText(name, command, terminal));
    else if (rest.includes('--version')) terminal.print(packageVersion());
    else return await run(name, command, rest, context);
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
  refuseOption(`Unknown command ${name}.${didYouMean(name, names) || ` Commands: ${names.join(', ')}.`}`);
}

function run(
  name: string,
  command: Command,
  args: string[],
  { terminal, threads }: Pick<Invocation, 'terminal' | 'threads'>,
): Promise<number> {
  const table = allFlags(command);
  // An invalid choice is left to the setting to report, so that the message matches the library's.
  const quiet = newParser().help(false).version(false);
  quiet.fail(() => {});
  const plain = plainFlags(args, table);
  // Declaring all of train's flags takes longer than parsing does.
  const used = Object.entries(table).filter(([key]) => plain.some((arg) => arg.split('=')[0] === flagOf(key)));
  const parsed = declareFlags(quiet, { used: Object.fromEntries(used) }).parseSync(plain);
  const values = valuesOf(parsed, table);
  const operands = [parsed._, parsed['--'] ?? []].flat().map(String);
  checkOperands(name, command, operands);
  terminal.wording = new Wording(table);
  if (values.json) terminal.reserveStdoutForJson();
  return command.run({ values, operands, terminal, threads });
}

function checkOperands(name: string, command: Command, operands: string[]): void {
  const { min = 0, max = 0 } = command.operands ?? {};
  if (operands.length >= min && operands.length <= max) return;
  if (name === DEFAULT && Object.hasOwn(COMMANDS, operands[0])) {
    refuseOption(`The command comes first: mnist-train ${operands[0]} [flags]`);
  }
  const problem = operands.length < min ? 'An argument is missing' : `Unexpected argument ${operands[max]}`;
  refuseOption(`${problem}. ${usage(name, command)}`);
}

function usage(name: string, { operands }: Command): string {
  return ['Usage: mnist-train', name, operands?.usage, '[flags]'].filter(Boolean).join(' ');
}

function helpText(name: string, command: Command, terminal: Terminal): Promise<string> {
  const width = terminal.live ? Math.min(terminal.columns, MAX_HELP_WIDTH) : null;
  const help = declareFlags(newParser(), command.flags).wrap(width);
  for (const [key, { form, choices }] of Object.entries(allFlags(command))) {
    if (form !== 'switch' && !choices) help.option(flagOf(key).slice(2), { type: form === 'number' ? form : 'string' });
  }
  for (const example of command.examples ?? []) help.example(example, '');
  if (name !== DEFAULT) return help.usage(`${usage(name, command)}\n\n${COMMANDS[name].summary}`).getHelp();
  for (const [other, { summary }] of Object.entries(COMMANDS)) help.command(other, summary);
  help.command('completion', 'Print a completion script for bash, zsh or fish');
  return help.usage(`${usage('[command]', command)}\n\nEach command has its own --help.`).getHelp();
}

/**
 * Prints the completion script, or answers its query. yargs cannot load a command's flags lazily here, so all commands
 * are loaded.
 */
async function complete(args: string[]): Promise<number> {
  const completer = newParser().completion('completion', false);
  for (const [name, { summary }] of Object.entries(COMMANDS)) {
    const { flags } = await loadCommand(name);
    completer.command(name, summary, (inner) => declareFlags(inner, flags));
    if (name === DEFAULT && !args.some((arg) => Object.hasOwn(COMMANDS, arg))) declareFlags(completer, flags);
  }
  await completer.parseAsync(args);
  return 0;
}
