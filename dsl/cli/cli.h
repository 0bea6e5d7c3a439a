/* The command line. Each command is a cli_command in commands/, listed in main.c. */
#ifndef WS_CLI_H
#define WS_CLI_H

#include "codegen/support/error.h"
#include "dsl/include/wavesmith.h"

enum { CLI_MAX_FLAGS = 24 };

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* how --help names its value; NULL for a switch */
    const char *help;
    /* The setting of wavesmith_set that it stands for, if any, and the value that a switch gives it. */
    const char *setting, *switched;
} cli_flag;

/* Rows that several commands have. */
/* clang-format off */
#define CLI_DEVICE_FLAG {"device", "N", "which GPU, from 0", "device", NULL}
#define CLI_THREADS_FLAG {"threads", "N", "how many threads (default: all cores)", "threads", NULL}
#define CLI_SCHEDULE_FLAG {"schedule", "TEXT", "force a schedule, as run.json gives it", "schedule", NULL}
#define CLI_ENGINE_FLAGS \
    {"backend", "NAME", "auto (default), cpu, tcc, cuda or reference", "backend", NULL}, \
    CLI_THREADS_FLAG, CLI_DEVICE_FLAG, CLI_SCHEDULE_FLAG
#define CLI_SPLIT_FLAG {"split", "HOW", "under mpiexec: shots or domain", "split", NULL}
#define CLI_QUIET_FLAG {"quiet", NULL, "print no notes and no progress", NULL, NULL}
#define CLI_OVERWRITE_FLAG \
    {"overwrite", NULL, "replace files and unfinished work that are in the way, but no input", "overwrite", "true"}
#define CLI_OUTPUT_FLAGS(what) \
    {"out", "DIR", "where " what " go (default: out)", "out", NULL}, \
    {"no-pictures", NULL, "draw no pictures", "pictures", "false"}, CLI_OVERWRITE_FLAG, CLI_QUIET_FLAG
/* clang-format on */

typedef struct cli_call cli_call;

typedef struct {
    const char *name, *usage, *summary;
    const char *details;         /* for --help; may be NULL */
    bool takes_script;           /* and then any number of options */
    int least_words, most_words; /* besides flags, if it takes no script */
    bool forbids_runs;           /* by the script itself */
    bool loads_script;           /* itself, so its handle comes without one */
    cli_flag flags[CLI_MAX_FLAGS];
    /* One of these gives the exit status. The handle has the flags for its settings, and the script loaded.
     */
    int (*run)(const cli_call *call);
    int (*with_handle)(const cli_call *call, wavesmith *w);
} cli_command;

struct cli_call {
    const cli_command *command;
    char **words;
    int word_count;
    const char *values[CLI_MAX_FLAGS];
    bool wants_help;
};

extern const cli_command cli_gradient, cli_migrate, cli_invert;
extern const cli_command cli_run, cli_check, cli_compare, cli_tune, cli_emit, cli_convert, cli_plot,
    cli_devices;

/* `rest` is what follows the command's name, and ends with NULL. It is cut up and reordered in place. */
bool cli_parse(const cli_command *command, char **rest, cli_call *call, ws_error *error);
bool cli_asks_for_help(const char *word);
/* NULL if the flag was not given; "" for a switch that was. */
const char *cli_value(const cli_call *call, const char *flag);
/* Prints a message about the command, and gives the exit status for bad input. */
int cli_refuse(const cli_call *call, const char *format, ...) WS_PRINTF(2);
/* Writes to standard output, and gives the exit status. */
int cli_print(const char *text);

/* Each prints to standard output, and gives the exit status. */
int cli_print_manual(const cli_command *const *commands, int count);
int cli_print_completion(const cli_command *const *commands, int count);

/* Runs the command on a handle that talks to the terminal and that signals stop. Gives the exit status. */
int cli_with_handle(const cli_call *call);

/* A bar on a terminal, and nothing elsewhere. Start with a zeroed one. */
typedef struct {
    double started, shown; /* seconds; `shown` is 0 while no bar is on the screen */
    double first_done, last_done;
} cli_progress;

void cli_progress_show(cli_progress *progress, double done, double total);
void cli_progress_erase(cli_progress *progress);

#endif
