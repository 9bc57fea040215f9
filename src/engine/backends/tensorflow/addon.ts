// Loads the compiled addon on the main thread, without tfjs. TensorFlow's settings belong to the whole process and are
// read once, so they are made here, before any worker. This also keeps the library loaded between runs.

import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { ifPossible, messageOf } from '../../core/errors.js';
import { unavailable } from '../backend.js';
import { SETUP } from './installation.js';

export interface Attribute {
  name: string;
  type: number;
  value: unknown;
}

export interface Addon {
  TF_Version: string;
  TF_FLOAT: number;
  TF_ATTR_BOOL: number;
  TF_ATTR_TYPE: number;
  isUsingGpuDevice(): boolean;
  executeOp(name: string, attributes: Attribute[], inputs: number[], outputs: number): unknown;
}

/** Every attribute name that the package's kernels, or ours, pass to TensorFlow. */
export const ATTRIBUTE_NAMES = `
  DstT Index N SrcT T TI T_threshold Taxis Tblock_shape Tcomplex Tcrops Tidx Tindices Tlen Tmultiples Tnumsegments Tout
  Tpaddings Tparams Tperm Truncate Tshape acceptable_fraction adj_x adj_y align_corners alpha axis batch_dims
  begin_mask beta bias block_size channels chroma_downsampling compression container data_format dct_method density_unit
  depth_radius dilations ellipsis_mask end_mask epsilon equation exclusive explicit_paddings extrapolation_value
  fancy_upscaling format half_pixel_centers index_type is_training keep_dims ksize method mode new_axis_mask num
  num_split optimize_size out_idx output_dtype output_type pad_to_max_output_size padding pattern progressive quality
  rates ratio replace_global reverse rewrite seed seed2 shared_name shrink_axis_mask sorted strides
  try_recover_truncated use_cudnn_on_gpu validate_indices x_density xmp_metadata y_density`
  .trim()
  .split(/\s+/);

/** Defaults. A value that the user has set takes precedence. */
const ENVIRONMENT = {
  TF_CPP_MIN_LOG_LEVEL: '3',
  // Otherwise it takes nearly all of the GPU's memory.
  TF_FORCE_GPU_ALLOW_GROWTH: 'true',

  TF_NUM_INTRAOP_THREADS: String(availableParallelism()),
  TF_CUDNN_DETERMINISTIC: '1',
  // Newer GPUs would multiply with 10-bit mantissas.
  NVIDIA_TF32_OVERRIDE: '0',
};

export function loadAddon(path: string): Addon {
  for (const [name, value] of Object.entries(ENVIRONMENT)) process.env[name] ??= value;
  let addon: Addon;
  try {
    addon = createRequire(import.meta.url)(path);
  } catch (cause) {
    throw unavailable(`its binding does not load. ${messageOf(cause).split('\n')[0]}. Run ${SETUP} again.`, cause);
  }
  internAttributeNames(addon);
  return addon;
}

/**
 * The addon adds each new attribute name to a global set without a lock, so two threads that add at once crash the
 * process. Once every name is in the set, threads only read it, even if two runs start together.
 */
function internAttributeNames(addon: Addon): void {
  const attributes = ATTRIBUTE_NAMES.map((name) => ({ name, type: addon.TF_ATTR_BOOL, value: false }));
  // The names are added before TensorFlow looks at the operation, which it may then refuse.
  ifPossible(() => addon.executeOp('NoOp', attributes, [], 0));
}
