import { messageOf, refuseOption } from '../engine/core/errors.js';
import { readJsonFile } from '../engine/files/text.js';
import { checkSinkSpec, type SinkSpec } from '../plugins/loggers/sink-spec.js';

export function readSinkSpec(flag: string, path: string): SinkSpec {
  const subject = `Cannot use ${flag} ${path}`;
  let spec: unknown;
  try {
    spec = readJsonFile(path);
  } catch (cause) {
    refuseOption(`${subject}. ${messageOf(cause)}`, cause);
  }
  checkSinkSpec(spec, subject);
  return spec;
}
