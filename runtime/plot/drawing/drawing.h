/* Pages, which Cairo draws, and the parts of charts and figures. Lengths are in units of the layout: pixels,
 * in a PNG of the default size. */
#ifndef WS_DRAWING_H
#define WS_DRAWING_H

#include "runtime/plot/plot.h"

#include <cairo/cairo.h>

typedef enum { WS_SEQUENTIAL, WS_DIVERGING } ws_colour_map;

/* From the top left corner. */
typedef struct {
    int left, top, width, height;
} ws_rectangle;

/* The size that a picture has by default, and the least in which its letters keep their height. */
typedef struct {
    int width, height, least_width, least_height;
} ws_page_request;

typedef struct {
    cairo_t *cairo;
    ws_picture_format format;
    int width, height;
    double pixels_a_unit; /* in SVG and PDF, of the images that they hold */
    bool is_printed;      /* its size is a length, so a PNG states its resolution */
    ws_colour_map map;
    void *pixels;  /* of a PNG */
    ws_text bytes; /* of the file */
} ws_page;

/* page.c. A page is white. It must stay where it is, and be freed either way. */
bool ws_page_open(ws_page *page, ws_picture_options options, ws_page_request request, ws_error *error);
bool ws_page_status(const ws_page *page, ws_error *error);
bool ws_page_save(ws_page *page, const char *path, ws_error *error);
void ws_page_free(ws_page *page);
#define ws_auto_page __attribute__((cleanup(ws_page_free))) ws_page

/* palette.c. Colours are 0xRRGGBB. A palette starts with the levels of a map, and then the colour of NaN. */
enum { WS_MAP_LEVELS = 159, WS_PALETTE_SIZE = 256 };
uint32_t ws_rgb_of(ws_colour colour);
void ws_make_palette(ws_colour_map map, uint32_t palette[WS_PALETTE_SIZE]);
static inline int ws_map_level(float share) {
    if (share != share) return WS_MAP_LEVELS; /* NOLINT(misc-redundant-expression) */
    return (int)((share < 0 ? 0 : share > 1 ? 1 : share) * (WS_MAP_LEVELS - 1) + 0.5f);
}

/* encode.c: puts a page of pixels in its `bytes` */
bool ws_encode_png(ws_page *page, ws_error *error);

/* shapes.c */
void ws_use_rgb(ws_page *page, uint32_t rgb);
void ws_draw_box(ws_page *page, ws_rectangle box, uint32_t rgb);
/* Just outside the box. */
void ws_draw_outline(ws_page *page, ws_rectangle box);
void ws_draw_line(ws_page *page, ws_xy from, ws_xy to, double width, ws_colour colour);
void ws_draw_marker(ws_page *page, ws_xy at, ws_marker marker, double radius, ws_colour colour);

/* Pixels for the caller to fill, which cover an area. Rows are `stride` apart. */
typedef struct {
    uint32_t *pixels;
    int width, height, stride;
    ws_rectangle area;
    cairo_surface_t *surface; /* NULL if they are the page's own */
} ws_image;

/* With no pixels, if the page has failed. */
ws_image ws_begin_image(ws_page *page, ws_rectangle area);
void ws_end_image(ws_page *page, ws_image *image);

/* text.c */
typedef struct {
    double size;   /* of the font */
    double anchor; /* where the point lies along the text: 0 its start, 0.5 its middle, 1 its end */
    int room;      /* a longer text shrinks to it; 0 is no limit */
    bool upward;   /* turned to read from the bottom up */
    bool white;
} ws_text_style;

/* UTF-8 text, centred on the point across its direction. */
void ws_draw_text(ws_page *page, int x, int y, ws_text_style style, const char *text);
int ws_text_width(double size, const char *text);

/* axes.c */
typedef struct {
    ws_rectangle area;
    ws_plot_axis x, y;
} ws_plot;

/* The room that axes and a title need around the area, and the sizes of fonts. */
enum { WS_LEFT_MARGIN = 84, WS_BOTTOM_MARGIN = 54, WS_TOP_MARGIN = 32 };
enum { WS_TICK_SIZE = 12, WS_LABEL_SIZE = 14, WS_TITLE_SIZE = 16 };

double ws_plot_x(const ws_plot *plot, double value);
double ws_plot_y(const ws_plot *plot, double value);

void ws_draw_grid(ws_page *page, const ws_plot *plot);
/* The outline, both axes, and the title above. */
void ws_draw_axes(ws_page *page, const ws_plot *plot, const char *title);
/* The colour map in a strip to the right of the area, within WS_BAR_MARGIN. */
enum { WS_BAR_MARGIN = 124 };
void ws_draw_colour_bar(ws_page *page, ws_rectangle area, const ws_plot_axis *values);

/* series.c */
/* Over something else, markers get a black rim, and are thinned where they would overlap. */
void ws_draw_series(ws_page *page, const ws_plot *plot, const ws_chart *chart, bool overlay);
/* One entry of a legend, starting at x and centred on y. Gives its width. */
int ws_draw_legend_entry(ws_page *page, int x, int y, const ws_series *series, bool rimmed);
int ws_legend_entry_width(const ws_series *series);

/* chart.c: without its legend, into an area that has those margins around it */
bool ws_chart_draw(ws_page *page, ws_rectangle area, const ws_chart *chart, ws_error *error);

/* figure.c: opens the page */
bool ws_figure_draw(const ws_figure *figure, ws_page *page, ws_error *error);

#endif
