/* The Lua files of language/ and physics/, which CMake compiles in. */
#ifndef WS_MODULES_H
#define WS_MODULES_H

typedef struct {
    const char *name, *text;
} ws_lua_module;

/* Ends with a NULL name. */
extern const ws_lua_module ws_lua_modules[];

#endif
