/* Numbers as reports show them: to three digits, with a point in any locale. */
#ifndef WS_FORMAT_H
#define WS_FORMAT_H

typedef struct {
    char text[48];
} ws_short_text;

ws_short_text ws_digits(double value, int digits);
/* Of a share; "-" for NaN. */
ws_short_text ws_percent(double share);
ws_short_text ws_bytes_text(double bytes);
ws_short_text ws_seconds_text(double seconds);

#endif
