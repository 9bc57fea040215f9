import { readFileSync } from 'node:fs';
import { packageFile } from '../core/environment.js';
import type { Normalization } from '../core/values.js';

export interface KnownSet {
  title: string;
  credit: string;
  classes: string[];
  normalization?: Normalization;
  /** By file name, of the uncompressed file. */
  sha256: Record<string, string>;
}

export function readManifest(): Record<string, KnownSet> {
  return JSON.parse(readFileSync(packageFile('data/manifest.json'), 'utf8'));
}
