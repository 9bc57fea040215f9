// Walks through a strided view: see graph/strided-view.ts. The host checks that a view stays inside its array.
#pragma once
#include "formulas.generated.h"
#include "kernel.h"

enum { LAST = MAX_AXES - 1 };

// The host puts axes of size 1 before the view's own.
typedef struct {
  int offset, sizes[MAX_AXES], strides[MAX_AXES];
} View;

// An element's coordinates, and the float that it refers to.
typedef struct {
  int at[MAX_AXES], place;
} Cursor;

INLINE Cursor cursorAt(const View *view, int element) {
  Cursor cursor = {.place = view->offset};
  for (int axis = LAST; element > 0; element /= view->sizes[axis--]) {
    cursor.at[axis] = element % view->sizes[axis];
    cursor.place += cursor.at[axis] * view->strides[axis];
  }
  return cursor;
}

// Moves one step along `axis`, and carries into the axes before it.
INLINE void advance(const View *view, Cursor *cursor, int axis) {
  for (; axis >= 0; axis--) {
    cursor->place += view->strides[axis];
    if (++cursor->at[axis] < view->sizes[axis]) return;
    cursor->place -= view->sizes[axis] * view->strides[axis];
    cursor->at[axis] = 0;
  }
}

// Copies `count` elements of the view, from `first` on.
void gatherRange(const View *view, const float *from, int first, int count, float *to);
