/* A picture of 256 colours: one colour map, and shades of a few inks for smooth lines and letters.
 * A byte a pixel compresses several times faster than three, and is what GIF needs. */
#ifndef WS_CANVAS_H
#define WS_CANVAS_H

#include "codegen/support/error.h"

#include <stdint.h>

typedef enum { WS_SEQUENTIAL, WS_DIVERGING } ws_colour_map;

typedef enum {
    WS_BLUE,
    WS_ORANGE,
    WS_GREEN,
    WS_RED,
    WS_PURPLE,
    WS_BROWN,
    WS_PINK,
    WS_TEAL,
    WS_BLACK, /* the colours come first, so that the k-th series can take ink k % WS_BLACK */
    WS_GREY,
    WS_PALE,
    WS_WHITE
} ws_ink;

typedef enum { WS_NO_MARKER, WS_DOT, WS_SQUARE, WS_TRIANGLE, WS_STAR } ws_marker;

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
void ws_canvas_free(ws_canvas *canvas);
void ws_canvas_palette(const ws_canvas *canvas, uint8_t rgb[256][3]);

/* The pixel for a share of the colour map from 0 to 1. NaN has a colour of its own. */
enum { WS_MAP_LEVELS = 159 };
static inline uint8_t ws_map_pixel(float share) {
    if (share != share) return WS_MAP_LEVELS; /* NOLINT(misc-redundant-expression) */
    return (uint8_t)((share < 0 ? 0 : share > 1 ? 1 : share) * (WS_MAP_LEVELS - 1) + 0.5f);
}

/* `cover` is the share of the pixel that the ink takes. */
void ws_draw_pixel(ws_canvas *canvas, int x, int y, ws_ink ink, double cover);
void ws_draw_box(ws_canvas *canvas, ws_rectangle box, ws_ink ink);
/* Just outside the box. */
void ws_draw_outline(ws_canvas *canvas, ws_rectangle box, ws_ink ink);
void ws_draw_line(ws_canvas *canvas, double x0, double y0, double x1, double y1, double width, ws_ink ink);
void ws_draw_marker(ws_canvas *canvas, double x, double y, ws_marker marker, double radius, ws_ink ink);

typedef struct {
    float size;    /* height in pixels */
    double anchor; /* where the point lies along the text: 0 its start, 0.5 its middle, 1 its end */
    bool upward;   /* turned to read from the bottom up */
} ws_lettering;

/* Black UTF-8 text, centred on the point across its direction. */
void ws_draw_text(ws_canvas *canvas, int x, int y, ws_lettering style, const char *text);
int ws_text_width(float size, const char *text);

bool ws_canvas_save_png(const ws_canvas *canvas, const char *path, ws_error *error);

/* Creates the canvas of one frame. All frames have the size and the colour map of the first. */
typedef bool ws_frame_painter(void *context, int frame, ws_canvas *canvas, ws_error *error);
bool ws_save_gif(const char *path, int frame_count, ws_frame_painter *paint, void *context, ws_error *error);

#endif
