// Generates the protocol buffer encoders from the schemas in proto/. The results are committed.
import { execFileSync } from 'node:child_process';

const OPTIONS = [
  ...[
    'outputJsonMethods=false',
    'outputPartialMethods=false',
    'outputClientImpl=false',
    'annotateFilesWithVersion=false',
  ],
  ...['exportCommonSymbols=false', 'enumsAsLiterals=true', 'unrecognizedEnum=false', 'useJsTypeOverride=true'],
  ...['useSnakeTypeName=false', 'fileSuffix=.generated'],
];

/** Each schema, the folder of its user, and whether it is also read. */
const SCHEMAS = [
  ['onnx', 'src/engine/export', false],
  ['tensorboard', 'src/plugins/loggers', false],
  ['rerun', 'src/plugins/rerun/encoder', true],
];

for (const [name, out, isRead] of SCHEMAS) {
  const opt = isRead ? OPTIONS : [...OPTIONS, 'outputEncodeMethods=encode-no-creation'];
  const plugins = [{ local: [process.execPath, 'node_modules/ts-proto/protoc-gen-ts_proto'], out, opt }];
  const template = JSON.stringify({ version: 'v2', plugins });
  const args = ['generate', 'proto', '--path', `proto/${name}.proto`, '--template', template];
  execFileSync(process.execPath, ['node_modules/@bufbuild/buf/bin/buf', ...args], { stdio: 'inherit' });
}
