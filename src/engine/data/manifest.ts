import { readFileSync } from 'node:fs';
import { packageFile } from '../core/environment.js';
import type { Normalization } from '../core/values.js';

export interface KnownSet {
  title: string;
  credit: string;
  classes: string[];
  normalization?: Normalization;
  /** The checksum of each uncompressed file, by file name. */
  sha256: Record<string, string>;
}

export function readManifest(): Record<string, KnownSet> {
  return JSON.parse(readFileSync(packageFile('data/manifest.json'), 'utf8'));
}
