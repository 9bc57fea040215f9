// Each figure is made from the medians of its contenders, in order. `atMost` marks those where less is better.
const timesAsFast = (ours, peer) => peer.step / ours.step;
const percentSlower = (loaded, plain) => 100 * (loaded.step / plain.step - 1);
const percentLonger = (loaded, plain) => 100 * (loaded.process / plain.process - 1);

const comparison = (title, contenders, figure, unit, target, aim, atMost = false) => ({
  ...{ title, contenders, figure },
  ...{ unit, target, aim, atMost },
});

const onCpu = (model, target, aim) => [
  comparison(`${model} on native, against PyTorch`, [`${model}Native`, `${model}Torch`], timesAsFast, '×', target, aim),
  comparison(`${model} on wasm, against PyTorch`, [`${model}Wasm`, `${model}Torch`], timesAsFast, '×'),
  comparison(`${model} on wasm, against the other build`, [`${model}Wasm`, `${model}Other`], timesAsFast, '×', 1),
];

export const COMPARISONS = [
  comparison("lenet on cuda, against PyTorch's best", ['cuda', 'torchBest'], timesAsFast, '×', 5, 10),
  comparison('lenet on cuda, against PyTorch eager', ['cuda', 'torchEager'], timesAsFast, '×'),
  comparison('Cost of augmentation on cuda', ['cudaAugmented', 'cuda'], percentSlower, '%', 15, 5, true),
  comparison('Cost of the default plugins on cuda', ['cuda', 'cudaBare'], percentSlower, '%', 15, 5, true),
  comparison(
    'Training time of one epoch on cuda',
    ['cuda'],
    (ours) => 1000 * ours.training,
    ' ms',
    21,
    undefined,
    true,
  ),
  comparison('Accuracy after one epoch on cuda', ['cuda'], (ours) => ours.accuracy, '%', 99),
  comparison('Whole process, one epoch on cuda', ['cudaAugmented'], (ours) => ours.process, ' s', 1, 0.6, true),
  comparison("deep in bf16, against PyTorch's best", ['deepBf16', 'deepTorchGpu'], timesAsFast, '×', 1, 3),
  comparison(
    'Accuracy that bf16 loses',
    ['deepBf16', 'deep'],
    (a, b) => b.accuracy - a.accuracy,
    ' points',
    0.05,
    undefined,
    true,
  ),
  ...onCpu('lenet', 3, 4),
  ...onCpu('keras', 3, 5),
  ...onCpu('deep', 1, 2),
  ...onCpu('resnet', 1, 2).slice(0, 2),
  comparison('Cost of --watch, whole process', ['watched', 'plain'], percentLonger, '%', 5, undefined, true),
  comparison('Cost of --ema, whole process', ['averaged', 'plain'], percentLonger, '%', 5, undefined, true),
  comparison('Two workers against one', ['twoWorkers', 'oneWorker'], timesAsFast, '×'),
  comparison('Two workers against two separate runs', ['twoWorkers', 'twoRuns'], timesAsFast, '×', 0.95),
  comparison('Two MPI processes against two workers', ['deepProcesses', 'deepWorkers'], timesAsFast, '×', 0.9),
  comparison("tensorflow, against tfjs-node's model.fit", ['tensorflow', 'tfjsFit'], timesAsFast, '×', 1, 1.3),
  comparison(
    'Whole quick process, against PyTorch',
    ['quick', 'quickTorch'],
    (a, b) => b.process / a.process,
    '×',
    2,
    5,
  ),
];
