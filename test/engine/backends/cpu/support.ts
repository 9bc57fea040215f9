import { join } from 'node:path';
import { CPU, HOW_TO_GET_CLANG } from '../../../../scripts/cpu-binaries.js';
import { succeeds } from '../../../support/outside-tool.js';

export const BINARY_FOLDER = join(CPU, 'binaries');

export const CLANG = {
  name: 'clang',
  found: succeeds(process.env.MNIST_TRAIN_CLANG ?? 'clang-22', '--version'),
  howToGet: HOW_TO_GET_CLANG,
};
