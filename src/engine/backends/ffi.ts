import { createRequire } from 'node:module';
import type koffi from 'koffi';
import { unavailable } from './backend.js';

export type Library = ReturnType<typeof koffi.load>;

/** Loaded on first use, since its binary is an optional package, and `wasm` does without it. */
export function ffi(): typeof koffi {
  try {
    return createRequire(import.meta.url)('koffi');
  } catch (cause) {
    const remedy = "Run npm install --include=optional, or use `backend: 'wasm'`.";
    throw unavailable(`the binary of koffi, which calls native code, is missing. ${remedy}`, cause);
  }
}
