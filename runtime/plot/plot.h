/* Pictures: charts of lines, figures of arrays, animations and dispersion images. */
#ifndef WS_PLOT_H
#define WS_PLOT_H

#include "codegen/support/vector.h"
#include "runtime/io/io.h"

#include <math.h>
#include <string.h>

typedef enum { WS_PNG, WS_SVG, WS_PDF } ws_picture_format;
/* Their endings, and then NULL. */
extern const char *const ws_picture_formats[];
/* By the ending of its name; -1 for any other. */
int ws_picture_format_of(const char *path);

/* Of a whole picture, in pixels or in points. What is 0 is chosen. */
typedef struct {
    double width, height;
    bool in_points;
} ws_picture_size;

/* From text such as 85mm, 7x4.5in or 1200x800px. */
bool ws_parse_picture_size(const char *text, ws_picture_size *size, ws_error *error);

/* What the user asks of all pictures. Zeroed, it gives the defaults. */
typedef struct {
    ws_picture_format format;
    ws_picture_size size;
} ws_picture_options;

static inline ws_path ws_picture_name(ws_picture_options options, const char *stem) {
    return ws_path_format("%s.%s", stem, ws_picture_formats[options.format]);
}

typedef enum {
    WS_BLUE,
    WS_ORANGE,
    WS_GREEN,
    WS_RED,
    WS_PURPLE,
    WS_BROWN,
    WS_PINK,
    WS_TEAL,
    WS_BLACK, /* the hues come before it */
    WS_GREY,
    WS_LIGHT_GREY,
    WS_PALE,
    WS_WHITE
} ws_colour;

typedef enum {
    WS_NO_MARKER,
    WS_DOT,
    WS_SQUARE,
    WS_TRIANGLE,
    WS_DIAMOND,
    WS_WEDGE,
    WS_CROSS,
    WS_STAR,
    WS_RING
} ws_marker;

enum { WS_DASHES = 8 };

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

typedef struct {
    ws_caption label; /* an empty one keeps it out of the legend */
    ws_colour colour;
    ws_marker marker;
    bool points_only;
    int dash;       /* a pattern below WS_DASHES; 0 is solid */
    double width;   /* of the line; 0 is the usual one */
    int first, end; /* among the chart's points */
} ws_series;

/* The n-th of several, which differ in their dashes and markers as well as in colour. */
ws_series ws_nth_series(int n, ws_caption label, bool has_markers);

typedef struct {
    double x, y;
} ws_xy;

/* Text above a point, or on it in a box whose colour is that share of the colour map. */
typedef struct {
    ws_xy at;
    ws_caption text;
    bool is_shaded;
    double shade;
} ws_chart_label;

/* An axis whose ends are equal is fitted to the points. Lack of memory is reported when it is drawn. */
typedef struct {
    ws_caption title;
    ws_plot_axis x, y;
    WS_VECTOR(ws_series) series;
    WS_VECTOR(ws_xy) points;
    WS_VECTOR(ws_chart_label) labels;
    ws_picture_options options; /* of the picture that it is first in */
} ws_chart;

void ws_add_series(ws_chart *chart, ws_series series);
/* To the last series. A point that is not finite, or not positive on a logarithmic axis, leaves a gap. */
void ws_add_point(ws_chart *chart, double x, double y);
void ws_add_label(ws_chart *chart, ws_chart_label label);
/* It may be freed again. */
void ws_chart_free(ws_chart *chart);
/* One above the other, with one legend. It frees them. */
bool ws_charts_save(const char *path, ws_chart *charts, int count, ws_error *error);

/* A plane, or a curve if it has no rows. The axes run to the outer edges of a plane's cells. */
typedef struct {
    ws_caption title, quantity;
    double low, high; /* of the colours, or of a curve's axis; equal ones are fitted to the values */
    int columns, rows;
    double *values; /* [column][row], the first row at the top; for a curve, all x and then all y */
    ws_plot_axis across, down;
    bool to_scale;    /* both axes are lengths */
    int axes[2];      /* which of the array's axes it shows */
    ws_chart overlay; /* the first panel's gives the legend */
} ws_panel;

typedef enum {
    WS_AS_MODEL,  /* sharp cells, over the whole range of values */
    WS_AS_GATHER, /* white at 0, clipped hard, and sharp from trace to trace */
    WS_AS_FIELD,  /* smooth; if it has both signs, white at 0 with the strongest peaks clipped */
    WS_AS_KERNEL, /* smooth and white at 0, clipped far below its peaks at sources and receivers */
} ws_figure_style;

enum { WS_MOST_PANELS = 9 };

/* Lack of memory is reported when it is drawn. */
typedef struct {
    ws_caption title;
    ws_figure_style style;
    int columns, panel_count; /* 0 columns chooses */
    ws_panel panels[WS_MOST_PANELS];
    ws_arena arena;
    ws_picture_options options;
} ws_figure;

typedef struct {
    ws_caption title, quantity;
    double low, high;
    const double *through; /* the point at which a cube is sliced; NULL is its middle */
    bool small;            /* for one panel among several */
    bool upward;           /* the second axis rises upward */
    bool drop_pages;       /* the array is an unchanged mapping, which need not stay in memory */
} ws_panel_request;

/* Adds a line or a plane, or a row of three slices of a cube. Axes of one value are passed over. */
void ws_add_panels(ws_figure *figure, const ws_array *array, const ws_file_axis *axes,
                   ws_panel_request request);
/* Gives the panels from `first` on limits that cover all of theirs. */
void ws_share_limits(ws_figure *figure, int first);
bool ws_figure_save(const ws_figure *figure, const char *path, ws_error *error);
void ws_figure_free(ws_figure *figure);
#define ws_auto_figure __attribute__((cleanup(ws_figure_free))) ws_figure

/* Traces of (receivers, samples): as curves if they are few, else as an image. `clip` is the amplitude at
 * which the colours or the curves' axis end, or 0 to choose. */
bool ws_gather_save(const char *path, ws_picture_options options, const ws_array *traces,
                    const ws_file_axis *axes, const char *title, const char *quantity, double clip,
                    ws_error *error);

/* Evenly spaced receivers are labelled by the coordinate that changes most, and others by their number.
 * Each has three coordinates, named by `letters`, and lies `pitch` bytes after the one before. */
ws_file_axis ws_receiver_axis(const double *first, size_t pitch, size_t count, const char *letters);

/* Fills in the zeroed figure of one frame. All frames have the size and the colour map of the first. */
typedef bool ws_frame_source(void *context, int frame, ws_figure *figure, ws_error *error);
bool ws_save_gif(const char *path, int frame_count, ws_frame_source *source, void *context, ws_error *error);

/* The phase speed of surface waves against frequency, by the phase-shift method. A limit of 0 is chosen from
 * the data. */
typedef struct {
    double frequencies[2], speeds[2];
} ws_dispersion_options;

enum { WS_DISPERSION_FREQUENCIES = 160, WS_DISPERSION_PEAKS = 8 };

/* A wave at one frequency. */
typedef struct {
    double speed;     /* 0 if there is none */
    double amplitude; /* beside the strongest at that frequency */
    int mode;         /* 0 for the slowest; -1 if it belongs to none */
} ws_dispersion_peak;

typedef struct {
    ws_array fk, image; /* (wavenumbers, frequencies) and (frequencies, speeds), from 0 to 1 */
    ws_file_axis fk_axes[2], image_axes[2];
    /* The picked curve. Coherence is 1 where all traces agree on the speed. */
    double frequency[WS_DISPERSION_FREQUENCIES], speed[WS_DISPERSION_FREQUENCIES],
        coherence[WS_DISPERSION_FREQUENCIES];
    size_t picks;
    ws_dispersion_peak peaks[WS_DISPERSION_FREQUENCIES][WS_DISPERSION_PEAKS]; /* at the images' frequencies */
    int mode_count;
} ws_dispersion;

/* The gather is (receivers, samples) with a sample interval, and with either a table of traces or a spacing
 * of its receivers. Free the result either way. */
bool ws_dispersion_analyse(const ws_dataset *gather, const ws_dispersion_options *options,
                           ws_dispersion *result, ws_error *error);
/* Joins the peaks into modes, for a spread of that length and a record of that duration. */
void ws_follow_modes(ws_dispersion *result, double length, double duration);
void ws_dispersion_free(ws_dispersion *result);

/* Both images, with the curve and the modes on them; the curve as CSV; and the modes as CSV. */
bool ws_dispersion_draw(const ws_dispersion *result, const char *title, const char *path,
                        ws_picture_options options, ws_error *error);
bool ws_dispersion_write(const ws_dispersion *result, const char *path, ws_error *error);
bool ws_dispersion_write_modes(const ws_dispersion *result, const char *path, ws_error *error);

#endif
