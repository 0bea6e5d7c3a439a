#include "codegen/support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ws_error_set(ws_error *error, ws_status status, ws_place place, const char *format, ...) {
    /* Built apart, because an argument may be the message that this one replaces. */
    char message[sizeof error->message] = "";
    if (place.file && place.line > 0)
        snprintf(message, sizeof message, "%.1000s:%d: ", place.file, place.line);
    else if (place.file)
        snprintf(message, sizeof message, "%.1000s: ", place.file);
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, sizeof message);
    error->status = status;
    error->needs_shorter_step = false;
}
