/* CUDA sources that compile side by side in the background, in the order that they were requested. */
#ifndef WS_UNITS_H
#define WS_UNITS_H

#include "codegen/support/error.h"
#include "codegen/support/text.h"

typedef struct ws_units ws_units;

/* NULL if memory ran out. */
ws_units *ws_open_units(int architecture);
/* Takes the text over, looks for it in the cache, and gives its number. -1 if memory ran out. */
int ws_add_unit(ws_units *units, ws_text source);
void ws_request_unit(ws_units *units, int number);
/* Before any has begun: the requests since the last such call go in order of their length, the longest first.
 */
void ws_order_by_length(ws_units *units);
/* Starts on those that have been requested. No more may be added. */
bool ws_compile_units(ws_units *units, int threads, ws_error *error);
/* NULL on a fault, or if it is not ready and the caller does not wait. */
const void *ws_image_of_unit(ws_units *units, int number, bool waits, ws_error *error);
/* Waits for the units that have begun, in the whole process, and leaves the others until they are needed. */
void ws_stop_compiling(void);
/* Those that have begun end first, and so reach the cache. Takes NULL. */
void ws_close_units(ws_units *units);

#endif
