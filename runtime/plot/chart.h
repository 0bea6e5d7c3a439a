/* Lines and points against two axes, with a legend. */
#ifndef WS_CHART_H
#define WS_CHART_H

#include "runtime/plot/drawing/rulers.h"

#include <stddef.h>

/* A point that is not finite, or not positive on a logarithmic axis, leaves a gap. */
typedef struct {
    const char *label; /* NULL keeps it out of the legend */
    const double *x, *y;
    size_t count;
    ws_ink ink;
    ws_marker marker;
    bool points_only, dashed;
} ws_series;

/* A ruler whose ends are equal is fitted to the series. */
typedef struct {
    const char *title;
    ws_ruler x, y;
    const ws_series *series;
    int series_count;
} ws_chart;

/* Into an area that has the margins of rulers.h around it. */
void ws_chart_draw(ws_canvas *canvas, ws_rectangle area, const ws_chart *chart);
/* One above the other, as a PNG. */
bool ws_charts_save(const char *path, const ws_chart *charts, int count, ws_error *error);

/* For drawing over something else. Markers get a black rim there, and are thinned where they would overlap.
 */
void ws_series_overlay(ws_canvas *canvas, const ws_plot *plot, const ws_series *series);
/* One entry of a legend, starting at x and centred on y. Gives its width. */
int ws_draw_legend_entry(ws_canvas *canvas, int x, int y, const ws_series *series, bool rimmed);
int ws_legend_entry_width(const ws_series *series);

#endif
