/* The axes around a plot: from values to pixels, with ticks and labels. */
#ifndef WS_RULERS_H
#define WS_RULERS_H

#include "runtime/plot/drawing/canvas.h"

typedef struct {
    char text[160];
} ws_caption;

ws_caption ws_caption_format(const char *format, ...) WS_PRINTF(1);
/* "name (unit)", or just the name. */
ws_caption ws_caption_with_unit(const char *name, const char *unit);
/* To four digits, with a point in any locale. */
ws_caption ws_caption_number(double value);

/* `from` is at the left or the bottom, and may be the larger. */
typedef struct {
    double from, to;
    bool logarithmic, whole; /* `whole`: ticks only at whole numbers */
    ws_caption label;
} ws_ruler;

typedef struct {
    ws_rectangle area;
    ws_ruler x, y;
} ws_plot;

/* The room that rulers and a title need around the area, and the heights of letters. */
enum { WS_LEFT_MARGIN = 84, WS_BOTTOM_MARGIN = 54, WS_TOP_MARGIN = 32 };
enum { WS_TICK_SIZE = 14, WS_LABEL_SIZE = 16, WS_TITLE_SIZE = 19 };

double ws_plot_x(const ws_plot *plot, double value);
double ws_plot_y(const ws_plot *plot, double value);

void ws_draw_grid(ws_canvas *canvas, const ws_plot *plot);
/* The outline, both rulers, and the title above. */
void ws_draw_rulers(ws_canvas *canvas, const ws_plot *plot, const char *title);
/* The colour map in a strip to the right of the area, within WS_BAR_MARGIN. */
enum { WS_BAR_MARGIN = 124 };
void ws_draw_colour_bar(ws_canvas *canvas, ws_rectangle area, const ws_ruler *values);

#endif
