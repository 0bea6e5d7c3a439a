/* Views side by side, each with its axes and a colour bar. */
#ifndef WS_FIGURE_H
#define WS_FIGURE_H

#include "runtime/plot/chart.h"
#include "runtime/plot/view.h"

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
 * which an image's colours end, or 0 to choose. */
bool ws_gather_save(const char *path, const ws_array *traces, const ws_file_axis *axes, const char *title,
                    const char *quantity, double clip, ws_error *error);

/* Evenly spaced receivers are labelled by the coordinate that changes most, and others by their number.
 * Each has three coordinates, named by `letters`, and lies `pitch` bytes after the one before. */
ws_file_axis ws_receiver_axis(const double *first, size_t pitch, size_t count, const char *letters);

#endif
