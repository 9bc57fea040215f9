// AssemblyScript. Addresses and offsets are in bytes, counts are in floats, and activations are channels last.
// Every buffer is followed by slack, so a kernel may read or write a few vectors past the end of one.
// scripts/kernel-interfaces.js reads what is exported here, so that the host names every argument.
// The hottest loops test at their end: only from those does V8 hoist what does not change.
export { activate, activateBackward, dropOut } from './activations';
export { batchNormalize, batchNormBackward, measureBatch } from './batch-norm';
export { convolveSparse, inputGradient, kernelGradient } from './convolution';
export { convolveImage } from './image-convolution';
export { crossEntropy } from './loss';
export * from './optimizers';
export { averagePool, averagePoolBackward, maxPool, maxPoolBackward } from './pooling';
export { add, addRows, copyRows, transpose } from './vectors';

export function heapBase(): usize {
  return __heap_base;
}
