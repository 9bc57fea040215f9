// Temperature scaling. Label smoothing makes a model underconfident. Dividing the logits by one temperature corrects
// that, and changes no predicted class.
import type { Predictions } from '../core/values.js';
import type { SavedModel } from '../model/trained-model.js';
import { argmax, scoreLogits } from './loss.js';

/** Bounds on the inverse temperature. */
const [LEAST, MOST] = [1 / 100, 20];
const MAX_ITERATIONS = 40;
/** Significant digits kept, so that rounding in the logits or in Math.exp does not show in a stored model. */
const DIGITS = 3;
const BINS = 15;
/** At most about this fraction of familiar images have less than the least lead. */
const WEAK_SHARE = 0.01;

/** What is fitted to a model's logits on the validation samples. */
export type Calibration = Pick<SavedModel, 'temperature' | 'leastLead'>;

/** Only the fields that are set. */
export function calibrationOf({ temperature, leastLead }: Calibration): Calibration {
  return { ...(temperature && { temperature }), ...(leastLead && { leastLead }) };
}

export function fitCalibration(logits: Float32Array, labels: Uint8Array): Calibration {
  const classes = logits.length / labels.length;
  const leads = Float64Array.from(labels, (_, sample) => leadOf(logits, sample * classes, classes)).sort();
  // One standard error lower, since a small sample's quantile is often too high.
  const weak = WEAK_SHARE * leads.length;
  const leastLead = Number(leads[Math.max(0, Math.floor(weak - Math.sqrt(weak)))].toPrecision(DIGITS));
  return calibrationOf({ temperature: fitTemperature(logits, labels), leastLead });
}

/** How far the largest logit of the image at `row` is above their mean. It tells more than the confidence does. */
export function leadOf(logits: Float32Array, row: number, classes: number): number {
  let sum = 0;
  for (let c = 0; c < classes; c++) sum += logits[row + c];
  return logits[row + argmax(logits, row, classes)] - sum / classes;
}

/** The temperature that minimizes the cross-entropy of `logits` [samples, classes]. */
export function fitTemperature(logits: Float32Array, labels: Uint8Array): number {
  let [low, high, inverse] = [LEAST, MOST, 1];
  // Newton's method, safeguarded by a bracket around the minimum. The loss is convex in the inverse temperature.
  for (let iteration = 0, step = 1; iteration < MAX_ITERATIONS && step > 1e-5 * inverse; iteration++) {
    const { slope, curvature } = derivatives(logits, labels, inverse);
    if (slope === 0 || !Number.isFinite(slope)) break;
    [low, high] = slope > 0 ? [low, inverse] : [inverse, high];
    const newton = inverse - slope / curvature;
    const next = newton > low && newton < high ? newton : Math.sqrt(low * high);
    [step, inverse] = [Math.abs(next - inverse), next];
  }
  return Number((1 / inverse).toPrecision(DIGITS));
}

function derivatives(logits: Float32Array, labels: Uint8Array, inverse: number): { slope: number; curvature: number } {
  const classes = logits.length / labels.length;
  // Targets are smoothed as in Platt scaling, so that a few correct samples do not imply full confidence.
  const smoothing = 1 / (labels.length + 2);
  let [slope, curvature] = [0, 0];
  for (let sample = 0; sample < labels.length; sample++) {
    const row = sample * classes;
    const largest = logits[row + argmax(logits, row, classes)];
    let [mass, first, second, total] = [0, 0, 0, 0];
    for (let c = 0; c < classes; c++) {
      const logit = logits[row + c] - largest;
      const odds = Math.exp(inverse * logit);
      mass += odds;
      first += odds * logit;
      second += odds * logit * logit;
      total += logit;
    }
    const own = logits[row + labels[sample]] - largest;
    slope += first / mass - (1 - smoothing) * own - (smoothing * (total - own)) / (classes - 1);
    curvature += second / mass - (first / mass) * (first / mass);
  }
  return { slope, curvature };
}

export function calibrated(logits: Float32Array, classes: number, temperature = 1): Predictions {
  const scaled = logits.map((logit) => logit / temperature);
  return scoreLogits(scaled, classes).predictions;
}

/** The expected calibration error: the mean gap between confidence and accuracy, over equal bins of confidence. */
export function calibrationError({ classes, probabilities }: Predictions, labels: Uint8Array): number {
  const gaps = new Float64Array(BINS);
  classes.forEach((predicted, sample) => {
    const confidence = probabilities[(sample * probabilities.length) / classes.length + predicted];
    gaps[Math.ceil(confidence * BINS) - 1] += confidence - Number(predicted === labels[sample]);
  });
  return gaps.reduce((sum, gap) => sum + Math.abs(gap), 0) / labels.length;
}
