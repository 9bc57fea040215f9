// Rebuilds the binaries of the CPU kernels, which ship in the package. Run `npm run build` first.
// With arguments it makes only those named, for trying a change, and leaves the manifest stale.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  BINARIES,
  BINARY_FOLDER,
  buildBinary,
  CLANG_VERSION,
  clang,
  HOW_TO_GET_CLANG,
  manifestOf,
} from './cpu-binaries.js';

const version = (await clang(['-dumpversion']).catch(() => 'none')).trim();
if (version !== CLANG_VERSION) {
  console.error(`This needs clang ${CLANG_VERSION}, and found ${version}. ${HOW_TO_GET_CLANG}`);
  process.exit(1);
}

const folder = BINARY_FOLDER;
const named = process.argv.slice(2);
mkdirSync(folder, { recursive: true });
try {
  await Promise.all((named.length > 0 ? named : Object.keys(BINARIES)).map((name) => buildBinary(name, folder)));
} catch (error) {
  console.error(error.stderr ?? error);
  process.exit(1);
}
if (named.length === 0)
  writeFileSync(join(folder, 'manifest.json'), `${JSON.stringify(manifestOf(folder), null, 2)}\n`);
