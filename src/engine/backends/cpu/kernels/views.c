#include "views.h"

void gatherRange(const View *view, const float *from, int first, int count, float *to) {
  Cursor cursor = cursorAt(view, first - first % view->sizes[LAST]);
  Index stride = view->strides[LAST];
  for (int skipped = first % view->sizes[LAST]; count > 0; skipped = 0, advance(view, &cursor, LAST - 1)) {
    const float *run = from + cursor.place + skipped * stride;
    int length = least(view->sizes[LAST] - skipped, count);
    if (stride == 1) copyFloats(to, run, length);
    else if (stride == 0) fillFloats(to, *run, length);
    else ROLLED for (int i = 0; i < length; i++) to[i] = run[i * stride];
    to += length;
    count -= length;
  }
}

// The view has `size` elements, and reads less than `reach` floats into a sample. Samples are `fromStride` apart.
KERNEL(gather)(int samples, int size, int reach, int fromStride, const View view[1],
               const float from[(samples - 1) * fromStride + reach], float to[samples * size]) {
  int rows = view->sizes[LAST], columns = view->sizes[LAST - 1];
  int isTransposed = view->strides[LAST - 1] == 1 && view->strides[LAST] > 1;
  for (int sample = 0; sample < samples; sample++, from += fromStride, to += size) {
    if (!isTransposed) {
      gatherRange(view, from, 0, size, to);
      continue;
    }
    Cursor cursor = cursorAt(view, 0);
    for (int done = 0; done < size; done += rows * columns, advance(view, &cursor, LAST - 2)) {
      transpose(from + cursor.place, view->strides[LAST], to + done, rows, rows, columns);
    }
  }
}

// The reverse. With `adds`, the elements are added to what is there, in order.
KERNEL(scatter)(int samples, int size, int reach, int toSize, int adds, const View view[1],
                const float from[samples * size], float to[samples * toSize]) {
  REQUIRES(reach <= toSize);
  int length = view->sizes[LAST];
  Index stride = view->strides[LAST];
  for (int sample = 0; sample < samples; sample++, to += toSize) {
    Cursor cursor = cursorAt(view, 0);
    for (int done = 0; done < size; done += length, from += length, advance(view, &cursor, LAST - 1)) {
      float *run = to + cursor.place;
      if (stride != 1) ROLLED for (int i = 0; i < length; i++) run[i * stride] = adds ? run[i * stride] + from[i] : from[i];
      else if (!adds) copyFloats(run, from, length);
      else for (int i = 0; i < length; i += LANES) storeFirst(run + i, load(run + i) + load(from + i), length - i);
    }
  }
}
