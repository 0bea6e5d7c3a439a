#include "runtime/system/archives.h"

FILE *ws_archive_stdout, *ws_archive_stderr;
char **ws_archive_environ;

__attribute__((constructor)) static void copy_streams(void) {
    ws_archive_stdout = stdout;
    ws_archive_stderr = stderr;
}
