// 3 x 3 and 5 x 5 convolutions at a stride of 1, with a quarter or a third of the multiplications. Each tile of the output,
// 4 x 4 or 2 x 2, takes 6 x 6 inputs. They are transformed into 36 planes, and each plane is one matrix product.
//
//   transformed  [plane, inChannels, outChannels], and `flipped` [plane, outChannels, inChannels]
//   inputs       [plane, tile of the block, inChannels], and `outputs` likewise
#include "multiply.h"
#include "winograd-transforms.h"

// The number of tiles transformed together: enough to amortize reading the kernel, and few enough for the L2 cache.
enum { BLOCK = 66 };

// A square of pixels, each of `channels` floats. It may reach past its image, where there are zeros.
typedef struct {
  float *image;
  int height, width, channels, top, left;
} Patch;

// SLACK keeps the planes of one tile out of each other's cache sets.
INLINE int planeSize(int channels) { return BLOCK * channels + SLACK; }

INLINE int tileSide(const Geometry *g) { return SIDE + 1 - g->windowWidth; }

INLINE int tilesOf(const Geometry *g) { return divideUp(g->outHeight, tileSide(g)) * divideUp(g->outWidth, tileSide(g)); }

// A block size that splits the tiles evenly, rounded up to whole tiles of `multiply`. No result depends on it.
INLINE int blockOf(int tiles) { return 6 * divideUp(divideUp(tiles, most(1, divideUp(tiles, BLOCK))), 6); }

// `tile` counts through all samples.
static Patch outputPatch(const Geometry *g, const float *images, int tile) {
  int side = tileSide(g), across = divideUp(g->outWidth, side), place = tile % tilesOf(g);
  float *image = (float *)images + (Index)(tile / tilesOf(g)) * g->outSize;
  return (Patch){image, g->outHeight, g->outWidth, g->outChannels, place / across * side, place % across * side};
}

static Patch inputPatch(const Geometry *g, const float *images, int tile) {
  Patch output = outputPatch(g, images, tile % tilesOf(g));
  float *image = (float *)images + (Index)(tile / tilesOf(g)) * g->inSize;
  return (Patch){image, g->inHeight, g->inWidth, g->inChannels, output.top - g->padTop, output.left - g->padLeft};
}

INLINE int isWithin(int position, int length) { return (unsigned)position < (unsigned)length; }

INLINE float *pixelOf(Patch patch, int y, int x) {
  return patch.image + ((patch.top + y) * patch.width + patch.left + x) * patch.channels;
}

// Transforms a patch of `side` x `side` pixels into one row of every plane.
INLINE void toPlanes(Transform transform, int side, Patch patch, float *planes, Index planeStride) {
  for (int c = 0; c < patch.channels; c += LANES) {
    Line rows[SIDE], line;
    ROLLED for (int y = 0; y < side; y++) {
      int isInside = isWithin(patch.top + y, patch.height);
      UNROLLED for (int x = 0; x < side; x++) {
        line.at[x] = isInside && isWithin(patch.left + x, patch.width) ? load(pixelOf(patch, y, x) + c) : (Floats)0;
      }
      rows[y] = transform(line, side);
    }
    ROLLED for (int x = 0; x < SIDE; x++) {
      UNROLLED for (int y = 0; y < side; y++) line.at[y] = rows[y].at[x];
      line = transform(line, side);
      UNROLLED for (int y = 0; y < SIDE; y++) {
        storeFirst(planes + (y * SIDE + x) * planeStride + c, line.at[y], patch.channels - c);
      }
    }
  }
}

// The reverse of toPlanes. Each pixel becomes `start` plus its result. If `start` is null, the result is added in
// place.
INLINE void fromPlanes(Transform transform, int side, const float *planes, Index planeStride, const float *start,
                       Patch patch) {
  for (int c = 0; c < patch.channels; c += LANES) {
    Line columns[SIDE], line;
    ROLLED for (int x = 0; x < SIDE; x++) {
      UNROLLED for (int y = 0; y < SIDE; y++) line.at[y] = load(planes + (y * SIDE + x) * planeStride + c);
      columns[x] = transform(line, side);
    }
    ROLLED for (int y = most(0, -patch.top); y < least(side, patch.height - patch.top); y++) {
      UNROLLED for (int x = 0; x < SIDE; x++) line.at[x] = columns[x].at[y];
      line = transform(line, side);
      UNROLLED for (int x = 0; x < side; x++) {
        if (!isWithin(patch.left + x, patch.width)) continue;
        float *to = pixelOf(patch, y, x) + c;
        storeFirst(to, load(start ? start + c : to) + line.at[x], patch.channels - c);
      }
    }
  }
}

static void transformInputs(const Geometry *g, const float *input, int first, int count, float *inputs) {
  for (int i = 0; i < count; i++) {
    toPlanes(transformInput, SIDE, inputPatch(g, input, first + i), inputs + i * g->inChannels, planeSize(g->inChannels));
  }
}

// Views a kernel as one patch, with a channel for each weight of a tap.
INLINE Patch kernelPatch(const Geometry *g, const float *kernel) {
  return (Patch){(float *)kernel, g->windowHeight, g->windowWidth, g->inChannels * g->outChannels, 0, 0};
}

// For every plane, `to` [tiles, width] = `from` [tiles, depth] times `kernels` [depth, width].
static void multiplyPlanes(int tiles, const float *from, int depth, const float *kernels, int width, float *to,
                           float *zeros, int *tables) {
  fillFloats(zeros, 0, width);
  Product product = {.rows = tiles, .depth = depth, .width = width, .start = zeros, .rightStride = width,
                     .sumRows = listMultiples(tables, tiles, width),
                     .leftRows = listMultiples(tables + tiles, tiles, depth),
                     .leftColumns = listMultiples(tables + 2 * tiles, depth, 1)};
  for (int plane = 0; plane < PLANES; plane++) {
    product.sums = to + plane * planeSize(width);
    product.left = from + plane * planeSize(depth);
    product.right = kernels + plane * depth * width;
    multiply(&product);
  }
}

KERNEL(winogradKernel)(const Geometry *g, const float kernel[g->taps * g->outChannels],
                       float transformed[PLANES * g->inChannels * g->outChannels],
                       OPTIONAL float flipped[PLANES * g->inChannels * g->outChannels]) {
  REQUIRES(g->windowHeight == g->windowWidth && (g->windowWidth == 3 || g->windowWidth == 5));
  int size = g->inChannels * g->outChannels;
  if (g->windowWidth == 3) toPlanes(transformKernel, 3, kernelPatch(g, kernel), transformed, size);
  else toPlanes(transformKernel, 5, kernelPatch(g, kernel), transformed, size);
  for (int at = 0; flipped && at < PLANES * size; at += size) {
    transpose(transformed + at, g->outChannels, flipped + at, g->inChannels, g->inChannels, g->outChannels);
  }
}

KERNEL(convolveWinograd)(const Geometry *g, int samples, const float input[samples * g->inSize],
                         const float transformed[PLANES * g->inChannels * g->outChannels],
                         const float bias[g->outChannels], float output[samples * g->outSize],
                         SCRATCH float inputs[PLANES * (BLOCK * g->inChannels + SLACK)],
                         SCRATCH float outputs[PLANES * (BLOCK * g->outChannels + SLACK)],
                         SCRATCH float zeros[g->outChannels], SCRATCH int tables[2 * BLOCK + g->inChannels]) {
  REQUIRES(g->windowHeight == g->windowWidth && (g->windowWidth == 3 || g->windowWidth == 5));
  int channels = g->outChannels;
  for (int first = 0, tiles = samples * tilesOf(g); first < tiles; first += blockOf(tiles)) {
    int count = least(blockOf(tiles), tiles - first);
    transformInputs(g, input, first, count, inputs);
    multiplyPlanes(count, inputs, g->inChannels, transformed, channels, outputs, zeros, tables);
    for (int i = 0; i < count; i++) {
      Patch patch = outputPatch(g, output, first + i);
      if (tileSide(g) == 4) fromPlanes(transformOutput, 4, outputs + i * channels, planeSize(channels), bias, patch);
      else fromPlanes(transformOutput, 2, outputs + i * channels, planeSize(channels), bias, patch);
    }
  }
}

// For every plane, `sums` [inChannels, outChannels] = `start` + the transpose of `inputs` times `outputs`.
static void addPlaneGradients(const Geometry *g, int tiles, const float *inputs, const float *outputs,
                              const float *start, float *sums, int *tables) {
  int rows = g->inChannels, width = g->outChannels;
  Product product = {.rows = rows, .depth = tiles, .width = width, .start = start, .rightStride = width,
                     .sumRows = listMultiples(tables, rows, width), .leftRows = listMultiples(tables + rows, rows, 1),
                     .leftColumns = listMultiples(tables + 2 * rows, tiles, rows)};
  for (int plane = 0; plane < PLANES; plane++) {
    product.sums = sums + plane * rows * width;
    product.left = inputs + plane * planeSize(rows);
    product.right = outputs + plane * planeSize(width);
    multiply(&product);
  }
}

// Adds to the kernel's gradient, `sums`, and writes the input's gradient, `result`.
KERNEL(winogradGradients)(const Geometry *g, int samples, const float input[samples * g->inSize],
                          const float gradient[samples * g->outSize],
                          OPTIONAL const float flipped[PLANES * g->inChannels * g->outChannels],
                          OPTIONAL float sums[g->taps * g->outChannels],
                          OPTIONAL float result[samples * g->inSize],
                          SCRATCH float inputs[PLANES * (BLOCK * g->inChannels + SLACK)],
                          SCRATCH float outputs[PLANES * (BLOCK * g->outChannels + SLACK)],
                          SCRATCH float zeros[g->inChannels + g->outChannels],
                          SCRATCH int tables[2 * (BLOCK + g->inChannels) + g->outChannels],
                          SCRATCH float planeSums[PLANES * g->inChannels * g->outChannels]) {
  REQUIRES(g->windowHeight == g->windowWidth && (g->windowWidth == 3 || g->windowWidth == 5));
  REQUIRES(samples > 0 && (flipped || !result));
  int channels = g->inChannels, size = channels * g->outChannels;
  fillFloats(zeros, 0, g->outChannels);
  for (int first = 0, tiles = samples * tilesOf(g); first < tiles; first += blockOf(tiles)) {
    int count = least(blockOf(tiles), tiles - first);
    for (int i = 0; i < count; i++) {
      Patch patch = outputPatch(g, gradient, first + i);
      float *planes = outputs + i * g->outChannels;
      if (tileSide(g) == 4) toPlanes(untransformOutput, 4, patch, planes, planeSize(g->outChannels));
      else toPlanes(untransformOutput, 2, patch, planes, planeSize(g->outChannels));
    }
    if (sums) {
      transformInputs(g, input, first, count, inputs);
      addPlaneGradients(g, count, inputs, outputs, first == 0 ? zeros : 0, planeSums, tables);
    }
    if (!result) continue;
    multiplyPlanes(count, outputs, g->outChannels, flipped, channels, inputs, zeros, tables);
    for (int i = 0; i < count; i++) {
      Patch patch = inputPatch(g, result, first + i);
      if ((first + i) % tilesOf(g) == 0) fillFloats(patch.image, 0, g->inSize);
      fromPlanes(untransformInput, SIDE, inputs + i * channels, planeSize(channels), 0, patch);
    }
  }
  if (sums && g->windowWidth == 3) fromPlanes(untransformKernel, 3, planeSums, size, 0, kernelPatch(g, sums));
  else if (sums) fromPlanes(untransformKernel, 5, planeSums, size, 0, kernelPatch(g, sums));
}
