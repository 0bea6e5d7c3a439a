#include "runtime/plan/plan.h"

#include <stdarg.h>
#include <stdio.h>

static void tell(void (*listener)(void *, const char *), void *context, ws_place place, const char *format,
                 va_list arguments) {
    if (!listener) return;
    ws_error message;
    char words[sizeof message.message];
    vsnprintf(words, sizeof words, format, arguments);
    ws_error_set(&message, WS_OK, place, "%s", words);
    listener(context, message.message);
}

void ws_warn(const ws_observer *observer, ws_place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(observer->warning, observer->context, place, format, arguments);
    va_end(arguments);
}

void ws_note(const ws_observer *observer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(observer->note, observer->context, WS_NOWHERE, format, arguments);
    va_end(arguments);
}
