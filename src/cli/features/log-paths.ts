import { existsSync, statSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { refuseOption } from '../../engine/core/errors.js';
import { isRunFolder, RUN_FILES } from '../../engine/runs/run-files.js';
import { holdsData, takenMessage } from '../../plugins/loggers/run-log.js';
import { RECORDING_NAME } from '../../plugins/rerun/options.js';

const RUN_FOLDER_NAMES = [...Object.values(RUN_FILES), RECORDING_NAME];

/** Refuses, before a run folder is made, a log that could not be written or would spoil another file. */
export function checkLogPaths(out: string, pathByFlag: Record<string, string | undefined>): void {
  // Such a run is either being resumed, and its logs are its own, or about to be refused.
  const runExists = isRunFolder(out);
  const flagByPath = new Map<string, string>();
  for (const [flag, given] of Object.entries(pathByFlag)) {
    if (given === undefined) continue;
    const path = resolve(given);
    const refuse = (problem: string) => refuseOption(`Cannot use ${flag}: ${problem}`);
    if (flagByPath.has(path)) refuse(`${flagByPath.get(path)} writes ${given} too. Give each its own file.`);
    if (RUN_FOLDER_NAMES.includes(relative(out, path).split(sep)[0])) {
      refuse(`${given} is part of the run folder. Choose another name.`);
    }
    if (path === resolve(out) || (existsSync(path) && statSync(path).isDirectory())) {
      refuse(`${given} is a folder. Name a file in it.`);
    }
    const above = nearestExisting(dirname(path));
    if (!statSync(above).isDirectory()) refuse(`${above} is a file, not a folder. Choose another path.`);
    if (!runExists && holdsData(path)) refuse(takenMessage(given));
    flagByPath.set(path, flag);
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) || path === dirname(path) ? path : nearestExisting(dirname(path));
}
