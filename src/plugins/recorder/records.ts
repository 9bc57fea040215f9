import type { RunInfo, Tensor } from '../../index.js';

/** One line of a training record. */
export type TrainingRecord =
  | ({ type: 'Params' } & Omit<RunInfo, 'dir' | 'passedOver' | 'resumedAt'>)
  | { type: 'TrainInfo'; step: number; learning_rate: number; weight_decay: number }
  /** `time_us` is how long the step took, in microseconds. */
  | { type: 'Batch'; step: number; size: number; loss: number; time_us: number }
  /** In the file, a tensor's values are a flat array of numbers. */
  | { type: 'Snapshot'; step: number; tensors: Record<string, Tensor> };
