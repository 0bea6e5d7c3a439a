/* Equations as text, in the language's own notation. */
#ifndef WS_PRINT_H
#define WS_PRINT_H

#include "codegen/ir/equations.h"
#include "codegen/support/text.h"

/* A name with all but letters, digits and underscores replaced, so that it is safe in a comment. */
void ws_print_name(ws_text *text, const char *name);
/* Cut short with "..." past a few lines' length. `graph` holds the equations' nodes. */
void ws_print_expression(ws_text *text, const ws_equations *equations, const ws_graph *graph, ws_expr e);
void ws_print_statement(ws_text *text, const ws_equations *equations, int statement);

#endif
