/* Pictures: charts of lines, figures of arrays, animations and dispersion images. */
#ifndef WS_PLOT_H
#define WS_PLOT_H

#include "codegen/support/arena.h"
#include "runtime/io/dataset.h"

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
    WS_BLACK, /* the hues come first, so that the k-th series can take colour k % WS_BLACK */
    WS_GREY,
    WS_PALE,
    WS_WHITE
} ws_colour;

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
} ws_plot_axis;

/* A point that is not finite, or not positive on a logarithmic axis, leaves a gap. */
typedef struct {
    const char *label; /* NULL keeps it out of the legend */
    const double *x, *y;
    size_t count;
    ws_colour colour;
    ws_marker marker;
    bool points_only, dashed;
} ws_series;

/* An axis whose ends are equal is fitted to the series. */
typedef struct {
    const char *title;
    ws_plot_axis x, y;
    const ws_series *series;
    int series_count;
} ws_chart;

/* One above the other, as a PNG. */
bool ws_charts_save(const char *path, const ws_chart *charts, int count, ws_error *error);

/* A plane, or a curve if it has no rows. The axes run to the outer edges of a plane's cells. */
typedef struct {
    int columns, rows;
    double *values; /* [column][row], the first row at the top; for a curve, all x and then all y */
    ws_plot_axis across, down;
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

typedef struct {
    ws_picture_view view;
    ws_caption title, quantity;
    double low, high; /* of the colours, or of a curve's axis; equal ones are fitted to the values */
    const ws_series *overlays;
    int overlay_count;
} ws_panel;

typedef enum {
    WS_AS_MODEL,  /* sharp cells, over the whole range of values */
    WS_AS_FIELD,  /* smooth; if it has both signs, white at 0 with the strongest peaks clipped */
    WS_AS_GATHER, /* as a field, clipped harder, and sharp from trace to trace */
} ws_figure_style;

/* The legend is that of the first panel's overlays. */
typedef struct {
    ws_caption title;
    ws_figure_style style;
    const ws_panel *panels;
    int panel_count;
    int columns; /* 0 chooses */
} ws_figure;

/* Creates the canvas. */
bool ws_figure_draw(const ws_figure *figure, ws_canvas *canvas, ws_error *error);
bool ws_figure_save(const ws_figure *figure, const char *path, ws_error *error);

/* The limits that a figure of that style would give to the view by itself. */
void ws_view_limits(const ws_picture_view *view, ws_figure_style style, double *low, double *high);

/* Gives the panels limits that cover all of theirs. */
void ws_share_limits(ws_panel *panels, int count, ws_figure_style style);

/* Traces of (receivers, samples): as curves if they are few, else as an image. `clip` is the amplitude at
 * which the colours or the curves' axis end, or 0 to choose. */
bool ws_gather_save(const char *path, const ws_array *traces, const ws_file_axis *axes, const char *title,
                    const char *quantity, double clip, ws_error *error);

/* Evenly spaced receivers are labelled by the coordinate that changes most, and others by their number.
 * Each has three coordinates, named by `letters`, and lies `pitch` bytes after the one before. */
ws_file_axis ws_receiver_axis(const double *first, size_t pitch, size_t count, const char *letters);

/* Creates the canvas of one frame. All frames have the size and the colour map of the first. */
typedef bool ws_frame_painter(void *context, int frame, ws_canvas *canvas, ws_error *error);
bool ws_save_gif(const char *path, int frame_count, ws_frame_painter *paint, void *context, ws_error *error);

/* The phase speed of surface waves against frequency, by the phase-shift method. A limit of 0 is chosen from
 * the data. */
typedef struct {
    double frequencies[2], speeds[2];
} ws_dispersion_options;

typedef struct {
    ws_array fk, image; /* (wavenumbers, frequencies) and (frequencies, speeds), from 0 to 1 */
    ws_file_axis fk_axes[2], image_axes[2];
    /* The picked curve. Coherence is 1 where all traces agree on the speed. */
    double *frequency, *speed, *coherence;
    size_t picks;
} ws_dispersion;

/* The gather is (receivers, samples) with a sample interval, and with either a table of traces or a spacing
 * of its receivers. Free the result either way. */
bool ws_dispersion_analyse(const ws_dataset *gather, const ws_dispersion_options *options,
                           ws_dispersion *result, ws_error *error);
void ws_dispersion_free(ws_dispersion *result);

/* Both images, with the curve on them, as a PNG; and the curve as CSV. */
bool ws_dispersion_draw(const ws_dispersion *result, const char *title, const char *path, ws_error *error);
bool ws_dispersion_write(const ws_dispersion *result, const char *path, ws_error *error);

#endif
