// A step with plugins' worker hooks. The device prepares the images, the host transforms them, and the host computes the
// loss between the forward and the backward pass.

import { shareOf } from '../../core/math.js';
import type { Profiler } from '../../core/profiler.js';
import { Section } from '../../core/profiler.js';
import { sizeOf } from '../../core/shape.js';
import type { Batch, Job } from '../backend.js';
import { hostLoss, partOf, transformedShare } from '../batch-part.js';
import type { HostAccess } from './pass.js';
import { sampleStatsOf } from './step-records.js';
import type { Stream } from './stream.js';

/** Each runs launches for the share of a batch. */
export type Runs = Record<'preparing' | 'forward' | 'backward', (batch: Batch) => void>;

export function runHookedStep(
  job: Job,
  batch: Batch,
  device: { stream: Stream; access: HostAccess; sampleStats: bigint; profiler?: Profiler },
  run: Runs,
): void {
  const { stream, access, sampleStats, profiler } = device;
  let part = partOf(job, batch, shareOf(batch.size, batch.rank, batch.workers));
  if (batch.hooks?.transforms) {
    const transformed = transformedShare(job, batch, ({ first, size }) => {
      run.preparing({ ...batch, first: batch.first + first, size, rank: 0, workers: 1 });
      profiler?.enter(Section.hooks);
      return stream.download(access.input, new Float32Array(size * sizeOf(job.dataset)));
    });
    part = transformed.part;
    stream.upload(access.input, transformed.inputs);
  } else run.preparing(batch);
  run.forward(batch);
  profiler?.enter(Section.loss);
  const logits = stream.download(access.logits, new Float32Array(part.size * job.dataset.classes.length));
  const { gradient, weighted, correct } = hostLoss(job, batch, part, logits);
  stream.upload(access.logitsGradient, gradient);
  stream.upload(sampleStats, sampleStatsOf(weighted, correct));
  run.backward(batch);
}
