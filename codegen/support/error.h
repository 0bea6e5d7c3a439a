/* How every layer reports a fault: a status and a message, never output or an exit. */
#ifndef WS_ERROR_H
#define WS_ERROR_H

#include <stdbool.h>

#define WS_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* The values are the command's exit statuses. */
typedef enum { WS_OK = 0, WS_FAILED = 1, WS_BAD_INPUT = 2 } ws_status;

typedef struct {
    ws_status status;
    char message[2048];
    bool needs_shorter_step; /* nothing else is wrong with the input */
} ws_error;

/* A line of a script. With no file it is nowhere; with line 0 it is the whole file. */
typedef struct {
    const char *file;
    int line;
} ws_place;

#define WS_NOWHERE ((ws_place){0, 0})

void ws_error_set(ws_error *error, ws_status status, ws_place place, const char *format, ...) WS_PRINTF(4);

/* Each is false, so that a caller can return it. */
#define ws_input_error(error, place, ...) (ws_error_set(error, WS_BAD_INPUT, place, __VA_ARGS__), false)
#define ws_runtime_error(error, ...) (ws_error_set(error, WS_FAILED, WS_NOWHERE, __VA_ARGS__), false)
#define ws_out_of_memory(error) ws_runtime_error(error, "out of memory")

#endif
