/* The element type of an array or of a program's variable. */
#ifndef WS_TYPE_H
#define WS_TYPE_H

#include <float.h>
#include <stddef.h>

typedef enum { WS_FLOAT32, WS_FLOAT64 } ws_type;

static inline size_t ws_type_size(ws_type type) {
    return type == WS_FLOAT64 ? sizeof(double) : sizeof(float);
}
/* As users write it. */
static inline const char *ws_type_name(ws_type type) { return type == WS_FLOAT64 ? "float64" : "float32"; }
static inline const char *ws_type_c_name(ws_type type) { return type == WS_FLOAT64 ? "double" : "float"; }
/* The largest finite value. */
static inline double ws_type_max(ws_type type) { return type == WS_FLOAT64 ? DBL_MAX : FLT_MAX; }

#endif
