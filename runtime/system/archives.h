/* Distributions build archives such as libtcc.a for programs, and a shared library cannot give them these
 * three variables of the C library. The build points them to these copies. */
#ifndef WS_ARCHIVES_H
#define WS_ARCHIVES_H

#include <stdio.h>

extern FILE *ws_archive_stdout, *ws_archive_stderr;
extern char **ws_archive_environ;

#endif
