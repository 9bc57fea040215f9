import { isAbsolute, relative } from 'node:path';
import { shellWord } from '../engine/core/shell-word.js';
import { count, percent } from '../plugins/support.js';

export { count, percent, shellWord };

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function duration(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** Relative where the path lies under the working directory. */
export function shortPath(path: string): string {
  const inside = relative(process.cwd(), path) || '.';
  if (inside.startsWith('..') || isAbsolute(inside)) return path;
  return inside.startsWith('-') ? `./${inside}` : inside;
}

/** The command as the user can type it. If npm started it, it is not on the user's PATH. */
export function commandLine(...words: string[]): string {
  return [process.env.npm_command ? 'npx mnist-train' : 'mnist-train', ...words.map(shellWord)].join(' ');
}
