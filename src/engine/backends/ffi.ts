import { createRequire } from 'node:module';
import type koffi from 'koffi';
import { unavailable } from './backend.js';

export type Library = ReturnType<typeof koffi.load>;

let loaded: typeof koffi | undefined;

/** Loaded on first use, since its binary is an optional package, and `wasm` does without it. */
export function ffi(): typeof koffi {
  try {
    loaded ??= createRequire(import.meta.url)('koffi') as typeof koffi;
    return loaded;
  } catch (cause) {
    const remedy = "Run npm install --include=optional, or use `backend: 'wasm'`.";
    throw unavailable(`the binary of koffi, which calls native code, is missing. ${remedy}`, cause);
  }
}
