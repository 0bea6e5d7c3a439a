/* An array cut down to what a picture can show. Making one reads little of a large array. */
#ifndef WS_VIEW_H
#define WS_VIEW_H

#include "codegen/support/arena.h"
#include "runtime/io/read.h"
#include "runtime/plot/drawing/rulers.h"

/* A plane, or a curve if it has no rows. The rulers run to the outer edges of a plane's cells. */
typedef struct {
    int columns, rows;
    double *values; /* [column][row], the first row at the top; for a curve, all x and then all y */
    ws_ruler across, down;
    bool to_scale;    /* both axes are lengths */
    int axes[2];      /* which of the array's axes it shows */
    ws_caption place; /* of a slice, such as "y = 250 m" */
} ws_picture_view;

enum { WS_MOST_VIEWS = 3 };

/* A zeroed request suits one picture of a whole array. */
typedef struct {
    const double *through; /* the point at which a cube is sliced; NULL is its middle */
    bool small;            /* for one panel among several */
    bool drop_pages;       /* the array is an unchanged mapping, which need not stay in memory */
} ws_view_request;

/* One view of a line or a plane, or three slices of a cube. Axes of one value are passed over. `request` may
 * be NULL. Gives the number of views, or 0 if memory ran out. */
int ws_views_of(const ws_array *array, const ws_file_axis *axes, const ws_view_request *request,
                ws_arena *arena, ws_picture_view *views);

#endif
