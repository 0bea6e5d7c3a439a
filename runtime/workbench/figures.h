/* Numbers as reports show them: to three digits, with a point in any locale. */
#ifndef WS_FIGURES_H
#define WS_FIGURES_H

typedef struct {
    char text[48];
} ws_figure_text;

ws_figure_text ws_digits(double value, int digits);
/* Of a share; "-" for NaN. */
ws_figure_text ws_percent(double share);
ws_figure_text ws_bytes_text(double bytes);
ws_figure_text ws_seconds_text(double seconds);

#endif
