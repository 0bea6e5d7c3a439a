/* The source files of a standalone folder, other than its kernels. */
#ifndef WS_STANDALONE_SOURCES_H
#define WS_STANDALONE_SOURCES_H

#include "runtime/plan/parts.h"
#include "runtime/workbench/emit/file_set.h"
#include "runtime/workbench/emit/standalone/standalone.h"

/* Files of the source tree, which bundle.cmake compiles in. The list ends with a NULL path. */
typedef struct {
    const char *path, *text;
    bool for_c, for_cuda; /* is part of that target's runtime */
} ws_bundled_file;
extern const ws_bundled_file ws_bundle[];

void ws_add_standalone_sources(const ws_plan *plan, const ws_standalone_plan *standalone, uint64_t kernels,
                               ws_file_set *files);

#endif
