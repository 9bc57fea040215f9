import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** For between a sweep's trials. V8 would let the arrays of dozens of ended runs pile up, in each thread. */
export function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
}
