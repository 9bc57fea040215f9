import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';

const SOURCES = import.meta.dirname;
const CACHE = join(SOURCES, '../../../../../.cache/emulation');
// Without contraction, a product and a sum round as the PTX says.
const FLAGS =
  '-std=c++20 -O3 -march=native -ffp-contract=off -fno-math-errno -fno-semantic-interposition -shared -fPIC';

/** Returns the path of the stand-in driver, which is kept under a hash of its sources and this CPU. */
export function buildDriver() {
  const hash = createHash('sha256').update(FLAGS + cpus()[0]?.model);
  const files = readdirSync(SOURCES, { recursive: true }).filter((file) => /\.(h|cpp)$/.test(file));
  for (const file of files.sort()) hash.update(readFileSync(join(SOURCES, file)));
  const path = join(CACHE, hash.digest('hex').slice(0, 16), 'libcuda.so');
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true });
    // Test files run side by side, so it appears whole or not at all.
    execFileSync('g++', [...FLAGS.split(' '), join(SOURCES, 'driver.cpp'), '-o', `${path}.${process.pid}`]);
    renameSync(`${path}.${process.pid}`, path);
  }
  return path;
}
