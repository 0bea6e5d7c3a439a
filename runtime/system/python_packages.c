#include "runtime/system/python_packages.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool find_in(const char *packages, const char *name, ws_path *path) {
    *path = ws_path_format("%s/%s", packages, name);
    return ws_path_exists(ws_path_format("%s/wavesmith/libwavesmith.so", packages).text) &&
           ws_path_exists(path->text);
}

/* Cuts a known ending off the path. */
static bool remove_ending(char *path, const char *ending) {
    size_t length = strlen(path), cut = strlen(ending);
    if (length < cut || strcmp(path + length - cut, ending) != 0) return false;
    path[length - cut] = '\0';
    return true;
}

bool ws_find_in_python_packages(const char *name, ws_path *path) {
    static const char marker = 0;
    char own[PATH_MAX];
    Dl_info library;
    if (dladdr(&marker, &library) && library.dli_fname && realpath(library.dli_fname, own) &&
        remove_ending(own, "/wavesmith/libwavesmith.so"))
        return find_in(own, name, path);
    if (!realpath("/proc/self/exe", own) || !remove_ending(own, "/bin/wavesmith")) return false;
    glob_t folders = {0};
    glob(ws_path_format("%s/lib*/python3*/*-packages", own).text, 0, NULL, &folders);
    bool found = find_in(own, name, path); /* as pip's --target lays it out */
    for (size_t k = 0; !found && k < folders.gl_pathc; k++) found = find_in(folders.gl_pathv[k], name, path);
    globfree(&folders);
    return found;
}
