// 3 x 3 convolutions of stride 1 on tensor cores, from operands that are bf16 already. Where layers-conv.cuh fetches
// each value nine times, a block here copies its pixels to shared memory once, and reads them at nine offsets.
#pragma once
#include "gemm-bf16.cuh"
#include "geometry.cuh"

constexpr int DIRECT_SIDE = 3, DIRECT_TAPS = DIRECT_SIDE * DIRECT_SIDE;
// Channels and positions are taken in squares of this side. In shared memory, a row of one has 16 bytes of padding.
constexpr int SQUARE = 32, ROW_BYTES = 2 * SQUARE + 16;
constexpr int DIRECT_WARPS = 4, DIRECT_THREADS = DIRECT_WARPS * WARP;
constexpr int TAP_THREADS = DIRECT_TAPS * WARP;
// How many positions the kernel gradient processes in one round.
constexpr int GRADIENT_ROUND = 6 * SQUARE;

struct Extent {
  int height, width, channels;
};

// Views all samples as one sequence of positions, in which neighbouring rows and samples share their padding. Each tap
// then has the same offset from every position. Input and output both start at each sample's first position.
struct Lattice {
  Divisor pitch, lines;
  int lead;  // how far the first tap lies before the position

  INLINE int positions(const Step& step) const { return step.count * lines.value * pitch.value; }
  INLINE int offsetOf(int tap) const { return tap / DIRECT_SIDE * pitch.value + tap % DIRECT_SIDE; }
  INLINE int halo() const { return offsetOf(DIRECT_TAPS - 1); }

  // The index of the position's first channel in a tensor, or -1 for padding.
  INLINE int indexOf(const Step& step, const Extent& tensor, int position) const {
    int sample = position;
    const int x = pitch.peel(sample), y = lines.peel(sample);
    const bool exists = position >= 0 && sample < step.count && y < tensor.height && x < tensor.width;
    return exists ? ((sample * tensor.height + y) * tensor.width + x) * tensor.channels : -1;
  }
};

// Rows of SQUARE values in shared memory.
struct SharedRows {
  char* start;

  static INLINE SharedRows all() { return {reinterpret_cast<char*>(dynamicShared())}; }
  INLINE SharedRows from(int row) const { return {start + row * ROW_BYTES}; }

  template <bool MinorIsDepth>
  INLINE const Bf16Tile<MinorIsDepth, SQUARE>& square() const {
    static_assert(sizeof(Bf16Tile<MinorIsDepth, SQUARE>) == SQUARE * ROW_BYTES, "a tile is a square");
    return *reinterpret_cast<const Bf16Tile<MinorIsDepth, SQUARE>*>(start);
  }

  // The block starts to fill each row from `values + indexOf(row)`, or with zeros where that is negative.
  template <int Threads, class IndexOf>
  INLINE void startFilling(int rows, const Bf16* values, IndexOf indexOf) const {
    constexpr int PIECES = SQUARE / COPIED_VALUES;
    const int column = threadIdx.x % PIECES * COPIED_VALUES;
#pragma unroll 3
    for (int row = threadIdx.x / PIECES; row < rows; row += Threads / PIECES) {
      const int index = indexOf(row);
      startCopy(from(row).start + sizeof(Bf16) * column, values + max(index, 0) + column, index >= 0);
    }
  }
};

// Works through `count` rounds in two halves of shared memory, so that each is fetched while the one before is used.
template <class Fetch, class Use>
INLINE void inRounds(int count, int rowsEach, Fetch fetch, Use use) {
  const auto halfOf = [&](int round) { return SharedRows::all().from(round % 2 * rowsEach); };
#pragma unroll 1
  for (int round = -1; round < count; round++) {
    if (round >= 0) {
      awaitCopies();
      __syncthreads();
    }
    if (round + 1 < count) fetch(round + 1, halfOf(round + 1));
    if (round >= 0) use(round, halfOf(round));
  }
}

// A warp's product of `Down` squares, one below the other, and one square.
template <int Down>
struct WarpProduct {
  static constexpr int HALVES = SQUARE / FRAGMENT;
  float sums[Down * HALVES][2 * HALVES][4];

  template <bool DepthIsMinorInA, bool DepthIsMinorInB>
  INLINE void add(SharedRows left, SharedRows right) {
    UNROLL for (int k = 0; k < SQUARE; k += FRAGMENT) {
      unsigned b[HALVES][4];
      UNROLL for (int n = 0; n < HALVES; n++) right.square<DepthIsMinorInB>().get(b[n], n * FRAGMENT, k);
      UNROLL for (int m = 0; m < Down * HALVES; m++) {
        unsigned a[4];
        left.from(m / HALVES * SQUARE).square<DepthIsMinorInA>().get(a, m % HALVES * FRAGMENT, k);
        UNROLL for (int n = 0; n < 2 * HALVES; n++) multiplyBf16(sums[m][n], a, b[n / 2][n % 2], b[n / 2][n % 2 + 2]);
      }
    }
  }

  // Writes each row, plus any `bias`, to `values + indexOf(row)`, unless that is negative.
  template <class IndexOf>
  INLINE void save(float* values, const float* bias, IndexOf indexOf) const {
    const int column = threadIdx.x % 4 * 2;
    float biases[2 * HALVES][2];
    UNROLL for (int n = 0; n < 2 * HALVES; n++) {
      UNROLL for (int i = 0; i < 2; i++) biases[n][i] = bias ? bias[8 * n + column + i] : 0;
    }
    UNROLL for (int eighth = 0; eighth < 2 * Down * HALVES; eighth++) {
      const int index = indexOf(8 * eighth + threadIdx.x % WARP / 4);
      if (index < 0) continue;
      UNROLL for (int n = 0; n < 2 * HALVES; n++) {
        const float* pair = sums[eighth / 2][n] + eighth % 2 * 2;
        store<2>(values + index + 8 * n + column, {{pair[0] + biases[n][0], pair[1] + biases[n][1]}});
      }
    }
  }
};

// Each warp computes `Down` squares of positions, for the output channels of square blockIdx.y. Each round covers one
// square of the source's channels. The input's gradient is the same convolution with the kernel `Turned`: the taps are
// reversed, and input and output channels are swapped.
template <int Down, bool Turned>
INLINE void slideKernel(const Step& step, const Lattice& lattice, const Extent& source, const Extent& target,
                        const Bf16* from, const Bf16* kernel, const float* bias, float* to) {
  constexpr int KERNEL_ROWS = DIRECT_TAPS * SQUARE, POSITIONS = DIRECT_WARPS * Down * SQUARE;
  const int first = blockIdx.x * POSITIONS, channel = blockIdx.y * SQUARE, mine = threadIdx.x / WARP * Down * SQUARE;
  if (first >= lattice.positions(step)) return;
  const int rows = POSITIONS + lattice.halo(), lead = Turned ? lattice.halo() - lattice.lead : lattice.lead;
  const int inChannels = (Turned ? target : source).channels, outChannels = (Turned ? source : target).channels;

  const auto fetch = [&](int round, SharedRows half) {
    const int firstIn = Turned ? channel : round * SQUARE, firstOut = Turned ? round * SQUARE : channel;
    half.startFilling<DIRECT_THREADS>(KERNEL_ROWS, kernel + firstOut, [&](unsigned row) {
      return (row / SQUARE * inChannels + firstIn + row % SQUARE) * outChannels;
    });
    half.from(KERNEL_ROWS).startFilling<DIRECT_THREADS>(rows, from + round * SQUARE, [&](int row) {
      return lattice.indexOf(step, source, first - lead + row);
    });
  };
  WarpProduct<Down> product = {};
  inRounds(source.channels / SQUARE, KERNEL_ROWS + rows, fetch, [&](int, SharedRows half) {
    UNROLL for (int tap = 0; tap < DIRECT_TAPS; tap++) {
      const SharedRows weights = half.from((Turned ? DIRECT_TAPS - 1 - tap : tap) * SQUARE);
      product.template add<true, Turned>(half.from(KERNEL_ROWS + mine + lattice.offsetOf(tap)), weights);
    }
  });
  const auto indexOf = [&](int row) { return lattice.indexOf(step, target, first + mine + row); };
  product.save(to + channel, bias ? bias + channel : nullptr, indexOf);
}

// Defines directConvolve1 and directInputGradient1, or the same for more squares a warp.
#define DIRECT_KERNELS(Down)                                                                                      \
  KERNEL(DIRECT_THREADS, 4)                                                                                       \
  directConvolve##Down(const Step* step, Lattice lattice, Extent input, Extent output, const Bf16* in,            \
                       const Bf16* kernel, const float* bias, float* out) {                                       \
    slideKernel<Down, false>(Step(*step), lattice, input, output, in, kernel, bias, out);                         \
  }                                                                                                               \
  KERNEL(DIRECT_THREADS, 4)                                                                                       \
  directInputGradient##Down(const Step* step, Lattice lattice, Extent input, Extent output, const Bf16* gradient, \
                            const Bf16* kernel, float* to) {                                                      \
    slideKernel<Down, true>(Step(*step), lattice, output, input, gradient, kernel, nullptr, to);                  \
  }

DIRECT_KERNELS(1)
DIRECT_KERNELS(2)

// A block has a square of input channels (blockIdx.x) and one of output channels (y), with a warp for each tap.
// Each split of the positions (z) gives one part, for sumAndUpdate.
KERNEL(TAP_THREADS, 2)
directKernelGradient(const Step* current, Lattice lattice, Extent input, Extent output, const Bf16* gradient,
                     const Bf16* in, float* parts) {
  const Step step = *current;
  const int each = roundUp(ceilDiv(lattice.positions(step), gridDim.z), SQUARE), first = blockIdx.z * each;
  const int firstIn = blockIdx.x * SQUARE, firstOut = blockIdx.y * SQUARE, tap = threadIdx.x / WARP;
  const auto lengthOf = [&](int round) { return min(GRADIENT_ROUND, each - round * GRADIENT_ROUND); };

  const auto fetch = [&](int round, SharedRows half) {
    const int start = first + round * GRADIENT_ROUND;
    half.startFilling<TAP_THREADS>(lengthOf(round), gradient + firstOut, [&](int row) {
      return lattice.indexOf(step, output, start + row);
    });
    half.from(GRADIENT_ROUND).startFilling<TAP_THREADS>(lengthOf(round) + lattice.halo(), in + firstIn, [&](int row) {
      return lattice.indexOf(step, input, start - lattice.lead + row);
    });
  };
  WarpProduct<1> product = {};
  inRounds(ceilDiv(each, GRADIENT_ROUND), 2 * GRADIENT_ROUND + lattice.halo(), fetch, [&](int round, SharedRows half) {
#pragma unroll 2
    for (int row = 0; row < lengthOf(round); row += SQUARE) {
      product.add<false, false>(half.from(GRADIENT_ROUND + lattice.offsetOf(tap) + row), half.from(row));
    }
  });
  const int firstRow = (blockIdx.z * DIRECT_TAPS + tap) * input.channels + firstIn;
  product.save(parts + firstOut, nullptr, [&](int row) { return (firstRow + row) * output.channels; });
}

// Rounds to bf16 `size` floats for each sample, plus `fixed` more. Both are multiples of 4.
KERNEL(TAP_THREADS) roundValues(const Step* step, int size, int fixed, const float* from, Bf16* to) {
  const int i = 4 * (blockIdx.x * TAP_THREADS + threadIdx.x);
  if (i < step->count * size + fixed) storeRounded(to + i, load<4>(from + i));
}
