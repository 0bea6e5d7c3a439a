/* Every grid has three axes inside the program, the last one fastest in memory.
 * A 2D grid uses 0 (x) and 2 (z); a 1D grid uses only 2 (its x). An unused axis has one cell. */
#ifndef WS_AXES_H
#define WS_AXES_H

#include <stdbool.h>

enum { WS_AXES = 3, WS_FAST = 2, WS_LOW = 0, WS_HIGH = 1 };

/* 'x', 'y' or 'z'; '-' for an unused axis. */
static inline char ws_axis_letter(int dimensions, int axis) {
    return (dimensions == 1 ? "--x" : dimensions == 2 ? "x-z" : "xyz")[axis];
}

static inline bool ws_axis_used(int dimensions, int axis) { return ws_axis_letter(dimensions, axis) != '-'; }

/* -1 if the grid has no such axis. */
static inline int ws_axis_named(int dimensions, char letter) {
    for (int axis = 0; axis < WS_AXES; axis++)
        if (letter != '-' && ws_axis_letter(dimensions, axis) == letter) return axis;
    return -1;
}

static inline const char *ws_side_name(int dimensions, int axis, int side) {
    static const char *const names[3][2] = {{"left", "right"}, {"front", "back"}, {"top", "bottom"}};
    return names[dimensions == 1 ? 0 : axis][side];
}

/* Cells from `low` up to, but without, `high`. */
typedef struct {
    int low[WS_AXES], high[WS_AXES];
} ws_box;

typedef struct {
    int size[WS_AXES]; /* nodes, without layers */
    double spacing[WS_AXES], origin[WS_AXES];
} ws_grid;

typedef struct {
    double at[WS_AXES]; /* metres; 0 along an unused axis */
} ws_point;

static inline int ws_min(int a, int b) { return a < b ? a : b; }
static inline int ws_max(int a, int b) { return a > b ? a : b; }
static inline int ws_round_up(int value, int unit) { return (value + unit - 1) / unit * unit; }

#endif
