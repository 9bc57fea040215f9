// 3 x 3 and 5 x 5 convolutions with a stride of 1, in a quarter or a sixth of the multiplications. Each output tile of
// 4 x 4 needs 6 x 6 or 8 x 8 inputs. They are transformed into as many planes, and each plane is one matrix product.
//
//   transformed  [plane, inChannels, outChannels], and `flipped` [plane, outChannels, inChannels]
//   inputs       [plane, tile of the block, inChannels], and `outputs` likewise
//   affine       a batch normalization that is applied to the input as it is read: see normalizer.h
//
// Planes are SLACK floats further apart than their size, which keeps them out of each other's cache sets.
#include "multiply.h"
#include "normalizer.h"
#include "winograd-transforms.h"

// Tiles that are transformed together: enough to pay for reading the kernel, and few enough for the L2 cache.
enum { BLOCK = 66 };

// A square of pixels, each of `channels` floats. It may reach past its image, where the values are zeros.
typedef struct {
  float *image;
  int height, width, channels, top, left;
} Patch;

INLINE int planeSize(int channels) { return BLOCK * channels + SLACK; }

INLINE int kernelPlaneSize(const Geometry *g) { return g->inChannels * g->outChannels + SLACK; }

INLINE int tilesOf(const Geometry *g) { return divideUp(g->outHeight, TILE_SIDE) * divideUp(g->outWidth, TILE_SIDE); }

// The size of equal blocks, in whole tiles of `multiply`, so that the last one is not short. No result depends on it.
INLINE int blockOf(int tiles) { return 6 * divideUp(divideUp(tiles, most(1, divideUp(tiles, BLOCK))), 6); }

// A tile's sample, and its first output pixel.
typedef struct {
  Index sample;
  int top, left;
} Tile;

// `index` counts through all samples.
static Tile tileAt(const Geometry *g, int index) {
  int across = divideUp(g->outWidth, TILE_SIDE), place = index % tilesOf(g);
  return (Tile){index / tilesOf(g), place / across * TILE_SIDE, place % across * TILE_SIDE};
}

INLINE Tile nextTile(const Geometry *g, Tile tile) {
  if ((tile.left += TILE_SIDE) < g->outWidth) return tile;
  if ((tile.top += TILE_SIDE) < g->outHeight) return (Tile){tile.sample, tile.top, 0};
  return (Tile){tile.sample + 1, 0, 0};
}

// Runs the statement that follows for the tiles of a block, with `i` a tile's row in the planes.
#define EACH_TILE \
  Tile tile = tileAt(g, first); \
  for (int i = 0; i < count; i++, tile = nextTile(g, tile))

INLINE Patch outputPatch(const Geometry *g, const float *images, Tile tile) {
  return (Patch){(float *)images + tile.sample * g->outSize, g->outHeight, g->outWidth, g->outChannels, tile.top, tile.left};
}

INLINE Patch inputPatch(const Geometry *g, const float *images, Tile tile) {
  return (Patch){(float *)images + tile.sample * g->inSize, g->inHeight, g->inWidth, g->inChannels,
                 tile.top - g->padTop, tile.left - g->padLeft};
}

INLINE int isWithin(int position, int length) { return (unsigned)position < (unsigned)length; }

INLINE int isInside(Patch patch, int side) {
  return patch.top >= 0 && patch.left >= 0 && patch.top + side <= patch.height && patch.left + side <= patch.width;
}

// Transforms a patch of `side` x `side` pixels into one row of every plane. `isWhole` says that it lies inside its image.
// A last vector that is short spills into the next row, which is written later, or into the slack.
INLINE void toPlanes(Transform transform, int side, int span, int isWhole, Patch patch, const float *affine, float *planes,
                     Index planeStride) {
  Index across = patch.channels, down = patch.width * across;
  for (int c = 0; c < patch.channels; c += LANES) {
    Normalizer by = affine ? normalizerOf(affine, patch.channels, c) : (Normalizer){};
    const float *from = patch.image + patch.top * down + patch.left * across + c;
    Line rows[MAX_SPAN], line;
    ROLLED for (int y = 0; y < side; y++, from += down) {
      if (!isWhole && !isWithin(patch.top + y, patch.height)) {
        UNROLLED for (int x = 0; x < span; x++) rows[y].at[x] = 0;
        continue;
      }
      UNROLLED for (int x = 0; x < side; x++) {
        if (!isWhole && !isWithin(patch.left + x, patch.width)) line.at[x] = 0;
        else line.at[x] = affine ? normalized(by, load(from + x * across)) : load(from + x * across);
      }
      rows[y] = transform(line, side, span);
    }
    float *to = planes + c;
    ROLLED for (int x = 0; x < span; x++, to += planeStride) {
      UNROLLED for (int y = 0; y < side; y++) line.at[y] = rows[y].at[x];
      line = transform(line, side, span);
      UNROLLED for (int y = 0; y < span; y++) store(to + y * span * planeStride, line.at[y]);
    }
  }
}

// The reverse. Each pixel becomes `start` plus its result, or without a `start` has its result added. `isWhole` also says
// that the channels fill whole vectors.
INLINE void fromPlanes(Transform transform, int side, int span, int isWhole, const float *planes, Index planeStride,
                       const float *start, Patch patch) {
  Index across = patch.channels, down = patch.width * across;
  int firstRow = isWhole ? 0 : most(0, -patch.top), endRow = isWhole ? side : least(side, patch.height - patch.top);
  for (int c = 0; c < patch.channels; c += LANES) {
    const float *from = planes + c;
    Line columns[MAX_SPAN], line;
    ROLLED for (int x = 0; x < span; x++, from += planeStride) {
      UNROLLED for (int y = 0; y < span; y++) line.at[y] = load(from + y * span * planeStride);
      line = transform(line, side, span);
      UNROLLED for (int y = 0; y < side; y++) columns[x].at[y] = line.at[y];
    }
    Floats first = start ? load(start + c) : (Floats)0;
    float *to = patch.image + (patch.top + firstRow) * down + patch.left * across + c;
    ROLLED for (int y = firstRow; y < endRow; y++, to += down) {
      UNROLLED for (int x = 0; x < span; x++) line.at[x] = columns[x].at[y];
      line = transform(line, side, span);
      UNROLLED for (int x = 0; x < side; x++) {
        if (!isWhole && !isWithin(patch.left + x, patch.width)) continue;
        storeFirst(to + x * across, (start ? first : load(to + x * across)) + line.at[x], isWhole ? LANES : patch.channels - c);
      }
    }
  }
}

// These two choose between the version for whole patches and the one with checks.
INLINE void transformPatch(Transform transform, int side, int span, Patch patch, const float *affine, float *planes) {
  if (isInside(patch, side)) toPlanes(transform, side, span, 1, patch, affine, planes, planeSize(patch.channels));
  else toPlanes(transform, side, span, 0, patch, affine, planes, planeSize(patch.channels));
}

INLINE void restorePatch(Transform transform, int side, int span, const float *planes, const float *start, Patch patch) {
  Index stride = planeSize(patch.channels);
  if (isInside(patch, side) && patch.channels % LANES == 0) fromPlanes(transform, side, span, 1, planes, stride, start, patch);
  else fromPlanes(transform, side, span, 0, planes, stride, start, patch);
}

static void transformInputs(const Geometry *g, const float *input, const float *affine, int first, int count, float *inputs) {
  EACH_TILE {
    Patch patch = inputPatch(g, input, tile);
    if (g->windowWidth == 5) transformPatch(transformInput, 8, 8, patch, affine, inputs + i * g->inChannels);
    else if (affine) transformPatch(transformInput, 6, 6, patch, affine, inputs + i * g->inChannels);
    else transformPatch(transformInput, 6, 6, patch, 0, inputs + i * g->inChannels);
  }
}

static __attribute__((nonnull)) void restoreOutputs(const Geometry *g, const float *outputs, const float *bias, int first,
                                                    int count, float *output) {
  EACH_TILE {
    Patch patch = outputPatch(g, output, tile);
    if (g->windowWidth == 5) restorePatch(transformOutput, TILE_SIDE, 8, outputs + i * g->outChannels, bias, patch);
    else restorePatch(transformOutput, TILE_SIDE, 6, outputs + i * g->outChannels, bias, patch);
  }
}

static void transformGradients(const Geometry *g, const float *gradient, int first, int count, float *outputs) {
  EACH_TILE {
    Patch patch = outputPatch(g, gradient, tile);
    if (g->windowWidth == 5) transformPatch(untransformOutput, TILE_SIDE, 8, patch, 0, outputs + i * g->outChannels);
    else transformPatch(untransformOutput, TILE_SIDE, 6, patch, 0, outputs + i * g->outChannels);
  }
}

// Neighbouring patches overlap, so each is added to an image that starts as zeros.
static void restoreInputGradients(const Geometry *g, const float *inputs, int first, int count, float *result) {
  EACH_TILE {
    Patch patch = inputPatch(g, result, tile);
    if (tile.top == 0 && tile.left == 0) fillFloats(patch.image, 0, g->inSize);
    if (g->windowWidth == 5) restorePatch(untransformInput, 8, 8, inputs + i * g->inChannels, 0, patch);
    else restorePatch(untransformInput, 6, 6, inputs + i * g->inChannels, 0, patch);
  }
}

// A kernel is one patch, with as many channels as a tap has weights.
INLINE Patch kernelPatch(const Geometry *g, const float *kernel) {
  return (Patch){(float *)kernel, g->windowHeight, g->windowWidth, g->inChannels * g->outChannels, 0, 0};
}

// For every plane, `to` [tiles, width] = `from` [tiles, depth] times `kernels` [depth, width].
static void multiplyPlanes(const Geometry *g, int tiles, const float *from, int depth, const float *kernels, int width,
                           float *to, const float *zeros, int *tables) {
  Product product = {.rows = tiles, .depth = depth, .width = width, .start = zeros, .rightStride = width,
                     .sumRows = listMultiples(tables, tiles, width),
                     .leftRows = listMultiples(tables + tiles, tiles, depth),
                     .leftColumns = listMultiples(tables + 2 * tiles, depth, 1)};
  for (int plane = 0; plane < g->planes; plane++) {
    product.sums = to + plane * planeSize(width);
    product.left = from + plane * planeSize(depth);
    product.right = kernels + plane * (depth * width + SLACK);
    multiply(&product);
  }
}

KERNEL(winogradKernel)(const Geometry *g, const float kernel[g->taps * g->outChannels],
                       float transformed[g->planes * (g->inChannels * g->outChannels + SLACK)],
                       OPTIONAL float flipped[g->planes * (g->inChannels * g->outChannels + SLACK)]) {
  REQUIRES(g->planes > 0);
  int size = kernelPlaneSize(g);
  if (g->windowWidth == 3) toPlanes(transformKernel, 3, 6, 1, kernelPatch(g, kernel), 0, transformed, size);
  else toPlanes(transformKernel, 5, 8, 1, kernelPatch(g, kernel), 0, transformed, size);
  for (int at = 0; flipped && at < g->planes * size; at += size) {
    transpose(transformed + at, g->outChannels, flipped + at, g->inChannels, g->inChannels, g->outChannels);
  }
}

KERNEL(convolveWinograd)(const Geometry *g, int samples, const float input[samples * g->inSize],
                         OPTIONAL const float affine[4 * g->inChannels],
                         const float transformed[g->planes * (g->inChannels * g->outChannels + SLACK)],
                         const float bias[g->outChannels], float output[samples * g->outSize],
                         SCRATCH float inputs[g->planes * (BLOCK * g->inChannels + SLACK)],
                         SCRATCH float outputs[g->planes * (BLOCK * g->outChannels + SLACK)],
                         SCRATCH float zeros[g->outChannels], SCRATCH int tables[2 * BLOCK + g->inChannels]) {
  REQUIRES(g->planes > 0);
  fillFloats(zeros, 0, g->outChannels);
  for (int first = 0, tiles = samples * tilesOf(g); first < tiles; first += blockOf(tiles)) {
    int count = least(blockOf(tiles), tiles - first);
    transformInputs(g, input, affine, first, count, inputs);
    multiplyPlanes(g, count, inputs, g->inChannels, transformed, g->outChannels, outputs, zeros, tables);
    restoreOutputs(g, outputs, bias, first, count, output);
  }
}

// For every plane, `sums` [inChannels, outChannels] = `start` + the transpose of `inputs` times `outputs`.
static void addPlaneGradients(const Geometry *g, int tiles, const float *inputs, const float *outputs,
                              const float *start, float *sums, int *tables) {
  int rows = g->inChannels, width = g->outChannels;
  Product product = {.rows = rows, .depth = tiles, .width = width, .start = start, .rightStride = width,
                     .sumRows = listMultiples(tables, rows, width), .leftRows = listMultiples(tables + rows, rows, 1),
                     .leftColumns = listMultiples(tables + 2 * rows, tiles, rows)};
  for (int plane = 0; plane < g->planes; plane++) {
    product.sums = sums + plane * kernelPlaneSize(g);
    product.left = inputs + plane * planeSize(rows);
    product.right = outputs + plane * planeSize(width);
    multiply(&product);
  }
}

// Adds to the kernel's gradient, `sums`, and writes the input's gradient, `result`. With `affine`, that is the gradient of
// the normalized input.
KERNEL(winogradGradients)(const Geometry *g, int samples, const float input[samples * g->inSize],
                          OPTIONAL const float affine[4 * g->inChannels], const float gradient[samples * g->outSize],
                          OPTIONAL const float flipped[g->planes * (g->inChannels * g->outChannels + SLACK)],
                          OPTIONAL float sums[g->taps * g->outChannels], OPTIONAL float result[samples * g->inSize],
                          SCRATCH float inputs[g->planes * (BLOCK * g->inChannels + SLACK)],
                          SCRATCH float outputs[g->planes * (BLOCK * g->outChannels + SLACK)],
                          SCRATCH float zeros[g->inChannels + g->outChannels],
                          SCRATCH int tables[2 * (BLOCK + g->inChannels) + g->outChannels],
                          SCRATCH float planeSums[g->planes * (g->inChannels * g->outChannels + SLACK)]) {
  REQUIRES(g->planes > 0);
  REQUIRES(samples > 0 && (flipped || !result));
  fillFloats(zeros, 0, g->inChannels + g->outChannels);
  for (int first = 0, tiles = samples * tilesOf(g); first < tiles; first += blockOf(tiles)) {
    int count = least(blockOf(tiles), tiles - first);
    transformGradients(g, gradient, first, count, outputs);
    if (sums) {
      transformInputs(g, input, affine, first, count, inputs);
      addPlaneGradients(g, count, inputs, outputs, first == 0 ? zeros : 0, planeSums, tables);
    }
    if (!result) continue;
    multiplyPlanes(g, count, outputs, g->outChannels, flipped, g->inChannels, inputs, zeros, tables);
    restoreInputGradients(g, inputs, first, count, result);
  }
  if (sums && g->windowWidth == 3) fromPlanes(untransformKernel, 3, 6, 0, planeSums, kernelPlaneSize(g), 0, kernelPatch(g, sums));
  else if (sums) fromPlanes(untransformKernel, 5, 8, 0, planeSums, kernelPlaneSize(g), 0, kernelPatch(g, sums));
}
