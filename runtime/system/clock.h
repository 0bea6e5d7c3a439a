#ifndef WS_CLOCK_H
#define WS_CLOCK_H

/* Seconds from some fixed moment. */
double ws_now(void);

#endif
