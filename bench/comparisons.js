import { CONTENDERS, CORE_COUNTS, DATA_CALLS, KERNEL_VARIANTS, TORCH_MODES } from './contenders.js';
import { median } from './tables.js';

// Each figure is computed from the medians of its contenders, in order. `atMost` marks those where lower is better.
const timesAsFast = (ours, peer) => peer.step / ours.step;
const percentSlower = (loaded, plain) => 100 * (loaded.step / plain.step - 1);
/** A machine's speed drifts by more than these costs, so each run is compared with the plain run of its own round. */
const percentLonger = (loaded, plain) => {
  const rounds = loaded.results.slice(0, plain.results.length);
  return (
    100 *
    (median(
      rounds.map(({ process }, round) => ({ ratio: process / plain.results[round].process })),
      'ratio',
    ) -
      1)
  );
};

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

const comparison = (title, contenders, figure, unit, target, aim, atMost = false) => ({
  ...{ title, contenders, figure },
  ...{ unit, target, aim, atMost },
});

const againstFastest = (ours, ...peers) => Math.min(...peers.map((peer) => timesAsFast(ours, peer)));

const onCpu = (model, aim) => {
  const [native, modes] = [`${model}Native`, Object.keys(TORCH_MODES).map((mode) => model + mode)];
  return [
    comparison(`${model} on native, against PyTorch's fastest mode`, [native, ...modes], againstFastest, '×', 1, aim),
    comparison(`${model} on native, against PyTorch in float32`, [native, `${model}Torch`], timesAsFast, '×'),
    comparison(`${model} on wasm, against native`, [`${model}Wasm`, native], timesAsFast, '×'),
  ];
};

const accuracyOf = (title, contender, least) => comparison(title, [contender], (ours) => ours.accuracy, '%', least);

const inBf16 = (model) => [
  comparison(`${model} in bf16, against PyTorch's best`, [`${model}Bf16`, `${model}TorchGpu`], timesAsFast, '×', 1, 3),
  accuracyOf(`Accuracy of ${model} in bf16`, `${model}Bf16`, 98),
];

/**
 * A ratio above 1 means that the variant should become the default. Overlapping launches must also be bit-identical.
 */
const ofVariant = (name, variant) => {
  const [title, contenders] = [CONTENDERS[`${name} ${variant}`].title, [`${name} ${variant}`, name]];
  const sameBits = (one, other) =>
    100 * mean(one.results.map(({ weights }, seed) => Number(weights === other.results[seed]?.weights)));
  return [
    comparison(`${title}, against the default`, contenders, timesAsFast, '×'),
    ...(variant === 'overlap'
      ? [comparison(`${title}: seeds with bit-identical weights`, contenders, sameBits, '%', 100)]
      : []),
  ];
};

const onCores = (cores) =>
  ['lenet', 'deep'].map((model) => {
    const contenders = [`${model}Native ${cores}`, `${model}Torch ${cores}`];
    return comparison(`${CONTENDERS[contenders[0]].title}, against PyTorch`, contenders, timesAsFast, '×');
  });

const LENET_ON_GPU = [
  comparison("lenet on cuda, against PyTorch's best", ['cuda', 'torchBest'], timesAsFast, '×', 5, 10),
  comparison(
    'Training time of one epoch on cuda',
    ['cuda'],
    (ours) => 1000 * ours.training,
    ' ms',
    21,
    undefined,
    true,
  ),
  accuracyOf('Accuracy after one epoch on cuda', 'cuda', 99),
  comparison('Cost of augmentation on cuda', ['cudaAugmented', 'cuda'], percentSlower, '%', 15, 5, true),
  comparison('Whole process, one epoch on cuda', ['cudaAugmented'], (ours) => ours.process, ' s', 1, 0.6, true),
];

const MORE_ON_GPU = [
  ...inBf16('resnet'),
  comparison('lenet on cuda, against a CUDA graph of PyTorch', ['cuda', 'torchGraph'], timesAsFast, '×'),
  comparison('lenet on cuda, against PyTorch eager', ['cuda', 'torchEager'], timesAsFast, '×'),
  comparison('Cost of the default plugins on cuda', ['cuda', 'cudaBare'], percentSlower, '%', 15, 5, true),
  comparison(
    'Accuracy that bf16 loses',
    ['deepBf16', 'deep'],
    (a, b) => b.accuracy - a.accuracy,
    ' points',
    0.05,
    undefined,
    true,
  ),
];

const ON_CPU = [
  ...onCpu('lenet', 5),
  ...onCpu('keras', 5),
  ...['deep', 'resnet', 'mobile', 'mixer'].flatMap((model) => onCpu(model, 2)),
  comparison('Cost of --watch, whole process', ['watched', 'plain'], percentLonger, '%', 5, undefined, true),
  comparison('Cost of --ema, whole process', ['averaged', 'plain'], percentLonger, '%', 5, undefined, true),
  comparison('Cost of --mixup, whole process', ['mixed', 'plain'], percentLonger, '%', 25, undefined, true),
  ...DATA_CALLS.slice(1).map((call) =>
    comparison(`Cost of calling ${call}, whole process`, [call, 'nothing'], percentLonger, '%', 5, undefined, true),
  ),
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

/** For judging a change. MNIST_TRAIN_OTHER_BUILD names the checkout to compare with. */
const AGAINST_OTHER_BUILD = [
  ...['lenet', 'keras', 'deep', 'resnet'].map((model) =>
    comparison(`${model} on native, against the other build`, [`${model}Native`, `${model}Other`], timesAsFast, '×', 1),
  ),
  comparison(
    "Whole quick process, as a share of the other build's",
    ['quick', 'quickOther'],
    (a, b) => a.process / b.process,
    '×',
    1,
    undefined,
    true,
  ),
];

/** By the name that --group takes. */
export const COMPARISONS = {
  'gpu-lenet': LENET_ON_GPU,
  'gpu-deep': inBf16('deep'),
  'gpu-variants': Object.entries(KERNEL_VARIANTS).flatMap(([name, all]) => all.flatMap((it) => ofVariant(name, it))),
  'gpu-more': MORE_ON_GPU,
  cpu: ON_CPU,
  other: AGAINST_OTHER_BUILD,
  cores: CORE_COUNTS.flatMap(onCores),
};
