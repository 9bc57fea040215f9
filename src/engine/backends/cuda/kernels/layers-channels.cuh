// Kernels in which each thread stays on the same channels, and so can compute per-channel sums.
//
// Values are [row][channel], with a row for each pixel of each sample. A block covers WARP channels (by blockIdx.y) of
// one part of the rows (by blockIdx.x), and a thread covers `Width` of those channels, 1 or 4. One kernel writes each
// part's sums, and every block of the next kernel adds them up.
#pragma once
#include "common.cuh"

constexpr int CHANNEL_THREADS = 512;
constexpr int CHANNEL_WARPS = CHANNEL_THREADS / WARP;

// A thread's channels and rows. Sums are kept as [part][which sum][channel], in whole vectors.
template <int Width>
struct Column {
  static constexpr int ACROSS = WARP / Width, DOWN = CHANNEL_THREADS / ACROSS;
  struct Pair {
    Floats<Width> first, second;
  };
  int channel, channels;

  INLINE explicit Column(int channels) : channel(blockIdx.y * WARP + threadIdx.x % ACROSS * Width), channels(channels) {}

  INLINE bool exists() const { return channel < channels; }
  INLINE bool leads() const { return exists() && threadIdx.x < ACROSS; }
  INLINE int sumStride() const { return roundUp(channels, 4); }
  INLINE int indexOf(int row) const { return row * channels + channel; }

  // Calls `use(fetch(row))` for this thread's share of the block's rows. `Batch` fetches are under way at once.
  template <int Batch, class Fetch, class Use>
  INLINE void forEach(int rows, Fetch fetch, Use use) const {
    const int each = ceilDiv(rows, gridDim.x), first = each * blockIdx.x;
    forEachIn<Batch>(first, min(rows, first + each), fetch, use);
  }

  template <int Count>
  INLINE void savePart(Floats<Width> (&sums)[Count], float* parts) const {
    __shared__ Floats<Width> byWarp[Count][CHANNEL_WARPS][ACROSS];
    publish(sums, byWarp);
    const int which = threadIdx.x / WARP;
    if (which >= Count) return;
    const Floats<Width> total = gather(byWarp[which]);
    if (exists() && threadIdx.x % WARP < ACROSS) store(parts + (blockIdx.x * Count + which) * sumStride() + channel, total);
  }

  // Adds up parts that have two sums each, and divides by `rows`.
  INLINE Pair meanOfParts(const float* parts, int rows) const {
    const auto fetch = [&](int part) {
      const float* first = parts + 2 * part * sumStride() + channel;
      return Pair{load<Width>(first), load<Width>(first + sumStride())};
    };
    Floats<Width> sums[2] = {};
    forEachIn<8 / Width>(0, gridDim.x, fetch, [&](const Pair& part) { sums[0] += part.first, sums[1] += part.second; });
    __shared__ Floats<Width> byWarp[2][CHANNEL_WARPS][ACROSS];
    publish(sums, byWarp);
    Pair means = {gather(byWarp[0]), gather(byWarp[1])};
    const float share = 1.f / max(rows, 1);
    UNROLL for (int i = 0; i < Width; i++) means.first[i] *= share, means.second[i] *= share;
    return means;
  }

 private:
  template <int Batch, class Fetch, class Use>
  INLINE void forEachIn(int first, int end, Fetch fetch, Use use) const {
#pragma unroll 1
    for (int row = first + threadIdx.x / ACROSS; exists() && row < end; row += Batch * DOWN) {
      decltype(fetch(row)) fetched[Batch];
      UNROLL for (int i = 0; i < Batch; i++) fetched[i] = fetch(row + i * DOWN < end ? row + i * DOWN : row);
      UNROLL for (int i = 0; i < Batch; i++) {
        if (row + i * DOWN < end) use(fetched[i]);
      }
    }
  }

  // Call it at most once in a kernel, since no barrier guards a second use of its memory.
  template <int Count>
  static INLINE void publish(const Floats<Width> (&sums)[Count], Floats<Width> (&byWarp)[Count][CHANNEL_WARPS][ACROSS]) {
    const int lane = threadIdx.x % WARP;
    UNROLL for (int which = 0; which < Count; which++) {
      const Floats<Width> sum = sumOverWarp(sums[which]);
      if (lane < ACROSS) store(byWarp[which][threadIdx.x / WARP][lane].values, sum);
    }
    __syncthreads();
  }

  // The whole warp must call it.
  static INLINE Floats<Width> gather(const Floats<Width> (&byWarp)[CHANNEL_WARPS][ACROSS]) {
    const int lane = threadIdx.x % WARP;
    Floats<Width> sum = {};
    UNROLL for (int done = 0; done < CHANNEL_WARPS; done += Width) {
      sum += load<Width>(byWarp[done + lane / ACROSS][lane % ACROSS].values);
    }
    return sumOverWarp(sum);
  }

  static INLINE Floats<Width> sumOverWarp(Floats<Width> values) {
    UNROLL for (int i = 0; i < Width; i++) values[i] = warpSum<ACROSS>(values[i]);
    return values;
  }
};
