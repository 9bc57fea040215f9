// Layer normalization and softmax, over values of [rows, width].
#include "functions.h"

// Element i of a row goes to partial sum i % SLACK, and the partial sums are added as a fixed tree. The result therefore
// does not depend on the vector width.
enum { PARTS = SLACK / LANES };

typedef struct {
  Floats parts[PARTS];
} RowSum;

// Runs the statement that follows for each vector of a row, with `i` its start and `part` its partial sum.
#define EACH_VECTOR(width) \
  for (int first = 0; first < width; first += SLACK) \
  UNROLLED for (int part = 0, i = first; part < PARTS; part++, i += LANES)

INLINE void include(RowSum *sum, int part, Floats values, int left) {
  sum->parts[part] += left >= LANES ? values : onlyWhere(laneNumbers() < left, values);
}

INLINE float totalOf(RowSum sum) {
  typedef float Sixteen __attribute__((ext_vector_type(SLACK)));
  Sixteen all;
  __builtin_memcpy(&all, &sum, sizeof all);
  __auto_type eight = all.lo + all.hi;
  __auto_type four = eight.lo + eight.hi;
  __auto_type two = four.lo + four.hi;
  return two.x + two.y;
}

typedef struct {
  float mean, inverseDeviation;
} Moments;

INLINE Moments momentsOf(const float *row, int width, float epsilon) {
  RowSum sum = {}, squares = {};
  EACH_VECTOR(width) include(&sum, part, load(row + i), width - i);
  float mean = totalOf(sum) / width;
  EACH_VECTOR(width) include(&squares, part, square(load(row + i) - mean), width - i);
  return (Moments){mean, 1 / __builtin_sqrtf(totalOf(squares) / width + epsilon)};
}

// `moments` receives each row's, for the backward pass.
KERNEL(layerNormalize)(int rows, int width, float epsilon, const float input[rows * width], const float gamma[width],
                       const float beta[width], float output[rows * width], float moments[2 * rows]) {
  Moments *each = (Moments *)moments;
  // Two loops, so that the processor can overlap the long chain of one row's sums with the next row's.
  for (Index band = 0; band < rows; band += 16) {
    for (Index row = band; row < least(band + 16, rows); row++) each[row] = momentsOf(input + row * width, width, epsilon);
    for (Index row = band; row < least(band + 16, rows); row++) {
      Moments m = each[row];
      for (int i = 0; i < width; i += LANES) {
        Floats standard = (load(input + row * width + i) - m.mean) * m.inverseDeviation;
        storeFirst(output + row * width + i, multiplyAdd(standard, load(gamma + i), load(beta + i)), width - i);
      }
    }
  }
}

// Adds to the gradients of gamma and beta, and writes the input's gradient.
KERNEL(layerNormBackward)(int rows, int width, const float input[rows * width], const float gamma[width],
                          const float moments[2 * rows], const float gradient[rows * width],
                          OPTIONAL float gammaSums[width], OPTIONAL float betaSums[width],
                          OPTIONAL float result[rows * width]) {
  for (Index row = 0; row < rows; row++, input += width, gradient += width) {
    Moments m = ((const Moments *)moments)[row];
    RowSum sum = {}, products = {};
    EACH_VECTOR(width) {
      if (i >= width) continue;
      Floats standard = (load(input + i) - m.mean) * m.inverseDeviation, slope = load(gradient + i);
      if (gammaSums) storeFirst(gammaSums + i, multiplyAdd(slope, standard, load(gammaSums + i)), width - i);
      if (betaSums) storeFirst(betaSums + i, load(betaSums + i) + slope, width - i);
      slope *= load(gamma + i);
      include(&sum, part, slope, width - i);
      include(&products, part, slope * standard, width - i);
    }
    if (!result) continue;
    float throughMean = totalOf(sum) / width, throughVariance = totalOf(products) / width;
    for (int i = 0; i < width; i += LANES) {
      Floats standard = (load(input + i) - m.mean) * m.inverseDeviation;
      Floats slope = load(gradient + i) * load(gamma + i) - multiplyAdd(standard, throughVariance, throughMean);
      storeFirst(result + row * width + i, slope * m.inverseDeviation, width - i);
    }
  }
}

KERNEL(softmax)(int rows, int width, int isLog, const float input[rows * width], float output[rows * width]) {
  for (int row = 0; row < rows; row++, input += width, output += width) {
    Floats maxima = input[0];
    for (int i = 0; i < width; i += LANES) {
      Ints isLarger = (laneNumbers() < width - i) & (load(input + i) > maxima);
      maxima = isLarger ? load(input + i) : maxima;
    }
    float largest = maxima[0];
    UNROLLED for (int lane = 1; lane < LANES; lane++) largest = maxima[lane] > largest ? maxima[lane] : largest;
    RowSum sum = {};
    EACH_VECTOR(width) {
      if (i >= width) continue;
      Floats shifted = load(input + i) - largest, power = exponential(shifted);
      include(&sum, part, power, width - i);
      storeFirst(output + i, isLog ? shifted : power, width - i);
    }
    Floats total = totalOf(sum), change = isLog ? logarithm(total) : 1 / total;
    for (int i = 0; i < width; i += LANES) {
      storeFirst(output + i, isLog ? load(output + i) - change : load(output + i) * change, width - i);
    }
  }
}

KERNEL(softmaxBackward)(int rows, int width, int isLog, const float output[rows * width],
                        const float gradient[rows * width], float result[rows * width]) {
  for (int row = 0; row < rows; row++, output += width, gradient += width, result += width) {
    RowSum sum = {};
    EACH_VECTOR(width) include(&sum, part, isLog ? load(gradient + i) : load(gradient + i) * load(output + i), width - i);
    float total = totalOf(sum);
    for (int i = 0; i < width; i += LANES) {
      Floats y = load(output + i), slope = load(gradient + i);
      storeFirst(result + i, isLog ? slope - exponential(y) * total : y * (slope - total), width - i);
    }
  }
}
