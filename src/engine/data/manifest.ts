import { readFileSync } from 'node:fs';
import type { Normalization } from '../contract.js';

export interface KnownSet {
  title: string;
  credit: string;
  classes: string[];
  normalization?: Normalization;
  /** By file name, of the uncompressed file. */
  sha256: Record<string, string>;
}

export function readManifest(): Record<string, KnownSet> {
  return JSON.parse(readFileSync(new URL('../../../data/manifest.json', import.meta.url), 'utf8'));
}
