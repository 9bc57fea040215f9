import { BINARY_FOLDER, HOW_TO_GET_CLANG } from '../../../../scripts/cpu-binaries.js';
import { succeeds } from '../../../support/outside-tool.js';

export { BINARY_FOLDER };

export const CLANG = {
  name: 'clang',
  found: succeeds(process.env.MNIST_TRAIN_CLANG ?? 'clang-22', '--version'),
  howToGet: HOW_TO_GET_CLANG,
};
