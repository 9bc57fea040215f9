import { realpathSync, type Stats, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { packageProblem } from '../../files/signatures.js';
import { refuse } from '../errors.js';
import { fileInput, gunzipped, type Input, isGzip, isZip, refuseUnreadable, START_BYTES } from './input.js';
import { zipMembers } from './zip.js';

/** What operating systems and tools leave among a user's files. */
const LITTER = /^(\..*|__MACOSX|__pycache__|@eaDir|node_modules|Thumbs\.db|desktop\.ini)$/i;
const MAX_DEPTH = 8;

export interface Listing {
  inputs: Input[];
  /** Whether the path is a single file that is not an archive. */
  isLoneFile: boolean;
}

/** Lists the file at `path`, or all files in the folder or zip archive at `path`. */
export async function listInputs(path: string): Promise<Listing> {
  const stats = statOf(path);
  if (stats.isDirectory()) return { inputs: await walk(path, [], new Set()), isLoneFile: false };
  if (!stats.isFile()) refuse(path, 'It is a pipe or a device, which cannot be read twice. Save the data as a file.');
  const file = fileInput(path, [basename(path)], stats.size);
  if (!isZip(file)) return { inputs: [file], isLoneFile: true };

  const inputs: Input[] = [];
  for (const member of await zipMembers(file, stats.size)) {
    const names = member.member?.split('/') ?? [];
    const problem = packageProblem(names.join('/'));
    if (problem) refuse(path, problem);
    if (names.some((name) => LITTER.test(name))) continue;
    // An .npz file holds named arrays. Any other archive is treated as a folder.
    const input = isArray(member) ? member : { ...member, names, member: undefined };
    const start = Buffer.from((await input.head()).subarray(0, START_BYTES));
    inputs.push(isGzip(start) ? gunzipped(input) : { ...input, start });
  }
  return { inputs, isLoneFile: false };
}

/** The files beside `path` whose names pass `accepts`. */
export async function listSiblings(path: string, accepts: (name: string) => boolean): Promise<Input[]> {
  const folder = dirname(path);
  const found = (await namesIn(folder)).filter(accepts).map((name) => {
    const stats = statOf(join(folder, name));
    return stats.isFile() ? inputsOfFile(join(folder, name), [name], stats.size) : [];
  });
  return (await Promise.all(found)).flat();
}

/** The files below `folder` whose names match `pattern`. */
export function listMatching(folder: string, pattern: RegExp): Promise<Input[]> {
  return walk(folder, [], new Set(), pattern);
}

export function isFolder(path: string): boolean {
  return statOf(path).isDirectory();
}

/** `above` holds the real paths of the ancestor folders, to detect symlink cycles. */
async function walk(folder: string, names: string[], above: Set<string>, pattern = /^/): Promise<Input[]> {
  const real = realpathSync(folder);
  if (above.has(real) || names.length > MAX_DEPTH) return [];
  const found: Input[][] = [];
  for (const name of await namesIn(folder)) {
    const path = join(folder, name);
    const stats = statOf(path);
    if (stats.isDirectory()) found.push(await walk(path, [...names, name], new Set(above).add(real), pattern));
    else if (stats.isFile() && pattern.test(name)) found.push(await inputsOfFile(path, [...names, name], stats.size));
  }
  return found.flat();
}

/** Archives in a folder are opened only for NumPy arrays, because a download usually sits next to its unpacked contents. */
async function inputsOfFile(path: string, names: string[], size: number): Promise<Input[]> {
  const file = fileInput(path, names, size);
  const arrays = isZip(file) ? (await zipMembers(file, size)).filter(isArray) : [];
  return arrays.length > 0 ? arrays : [file];
}

function isArray({ member = '' }: Input): boolean {
  return /^[^/]+\.npy$/.test(member);
}

async function namesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((cause) => refuseUnreadable(folder, cause));
  return names.filter((name) => !LITTER.test(name)).sort();
}

function statOf(path: string): Stats {
  try {
    return statSync(path);
  } catch (cause) {
    // Node lists a name that is not UTF-8 with this character in it, and then cannot find the file.
    if (path.includes('\uFFFD')) refuse(path, 'Its name is not UTF-8 text. Rename it.', cause);
    refuseUnreadable(path, cause);
  }
}
