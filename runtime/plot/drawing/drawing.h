/* Drawing on a canvas of 256 colours: one colour map, and shades of a few others for smooth lines and
 * letters. A byte a pixel compresses several times faster than three, and is what GIF needs. */
#ifndef WS_DRAWING_H
#define WS_DRAWING_H

#include "runtime/plot/plot.h"

typedef enum { WS_SEQUENTIAL, WS_DIVERGING } ws_colour_map;

/* In pixels, from the top left corner. */
typedef struct {
    int left, top, width, height;
} ws_rectangle;

typedef struct {
    int width, height;
    uint8_t *pixels;
    ws_colour_map map;
    ws_rectangle clip; /* nothing is drawn outside it */
} ws_canvas;

/* White. */
bool ws_canvas_create(ws_canvas *canvas, int width, int height, ws_colour_map map, ws_error *error);
static inline void ws_canvas_free(ws_canvas *canvas) { free(canvas->pixels); }
#define ws_auto_canvas __attribute__((cleanup(ws_canvas_free))) ws_canvas
void ws_canvas_palette(const ws_canvas *canvas, uint8_t rgb[256][3]);

/* The pixel for a share of the colour map from 0 to 1. NaN has a colour of its own. */
enum { WS_MAP_LEVELS = 159 };
static inline uint8_t ws_map_pixel(float share) {
    if (share != share) return WS_MAP_LEVELS; /* NOLINT(misc-redundant-expression) */
    return (uint8_t)((share < 0 ? 0 : share > 1 ? 1 : share) * (WS_MAP_LEVELS - 1) + 0.5f);
}

/* `cover` is the share of the pixel that the colour takes. */
void ws_draw_pixel(ws_canvas *canvas, int x, int y, ws_colour colour, double cover);
void ws_draw_box(ws_canvas *canvas, ws_rectangle box, ws_colour colour);
/* Just outside the box. */
void ws_draw_outline(ws_canvas *canvas, ws_rectangle box, ws_colour colour);
void ws_draw_line(ws_canvas *canvas, double x0, double y0, double x1, double y1, double width,
                  ws_colour colour);
void ws_draw_marker(ws_canvas *canvas, double x, double y, ws_marker marker, double radius, ws_colour colour);

typedef struct {
    float size;    /* height in pixels */
    double anchor; /* where the point lies along the text: 0 its start, 0.5 its middle, 1 its end */
    bool upward;   /* turned to read from the bottom up */
} ws_text_style;

/* Black UTF-8 text, centred on the point across its direction. */
void ws_draw_text(ws_canvas *canvas, int x, int y, ws_text_style style, const char *text);
int ws_text_width(float size, const char *text);

bool ws_canvas_save_png(const ws_canvas *canvas, const char *path, ws_error *error);

typedef struct {
    ws_rectangle area;
    ws_plot_axis x, y;
} ws_plot;

/* The room that axes and a title need around the area, and the heights of letters. */
enum { WS_LEFT_MARGIN = 84, WS_BOTTOM_MARGIN = 54, WS_TOP_MARGIN = 32 };
enum { WS_TICK_SIZE = 14, WS_LABEL_SIZE = 16, WS_TITLE_SIZE = 19 };

double ws_plot_x(const ws_plot *plot, double value);
double ws_plot_y(const ws_plot *plot, double value);

void ws_draw_grid(ws_canvas *canvas, const ws_plot *plot);
/* The outline, both axes, and the title above. */
void ws_draw_axes(ws_canvas *canvas, const ws_plot *plot, const char *title);
/* The colour map in a strip to the right of the area, within WS_BAR_MARGIN. */
enum { WS_BAR_MARGIN = 124 };
void ws_draw_colour_bar(ws_canvas *canvas, ws_rectangle area, const ws_plot_axis *values);

/* Into an area that has those margins around it. */
bool ws_chart_draw(ws_canvas *canvas, ws_rectangle area, const ws_chart *chart, ws_error *error);
void ws_chart_free(ws_chart *chart);
/* Creates the canvas. */
bool ws_figure_draw(const ws_figure *figure, ws_canvas *canvas, ws_error *error);

/* Over something else, markers get a black rim, and are thinned where they would overlap. */
void ws_draw_series(ws_canvas *canvas, const ws_plot *plot, const ws_chart *chart, bool overlay);
/* One entry of a legend, starting at x and centred on y. Gives its width. */
int ws_draw_legend_entry(ws_canvas *canvas, int x, int y, const ws_series *series, bool rimmed);
int ws_legend_entry_width(const ws_series *series);

#endif
