/* Files that pip has installed beside Wavesmith's own Python package. */
#ifndef WS_PYTHON_PACKAGES_H
#define WS_PYTHON_PACKAGES_H

#include "runtime/system/disk.h"

/* `name` starts at the folder of packages, as "ziglang/zig" does. False also if pip did not install this
 * code. */
bool ws_find_in_python_packages(const char *name, ws_path *path);

#endif
