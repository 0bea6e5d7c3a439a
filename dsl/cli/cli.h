/* The command line. Each command is one file that defines a cli_command, listed in main.c. */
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

typedef struct cli_call cli_call;

typedef struct {
    const char *name, *usage, *summary;
    const char *details;         /* for --help; may be NULL */
    int least_words, most_words; /* besides flags; a negative most is any number */
    bool forbids_runs;           /* by the script itself */
    bool loads_script;           /* itself, so its handle comes without one */
    cli_flag flags[CLI_MAX_FLAGS];
    int (*run)(const cli_call *call); /* gives the exit status */
} cli_command;

struct cli_call {
    const cli_command *command;
    char **words;
    int word_count;
    const char *values[CLI_MAX_FLAGS];
};

extern const cli_command cli_gradient, cli_migrate, cli_invert;
extern const cli_command cli_run, cli_check, cli_compare, cli_tune, cli_emit, cli_convert, cli_plot,
    cli_devices;

/* NULL if the flag was not given; "" for a switch that was. */
const char *cli_value(const cli_call *call, const char *flag);
/* Prints a message about the command, and gives the exit status for bad input. */
int cli_refuse(const cli_call *call, const char *format, ...) WS_PRINTF(2);
/* Writes to standard output, and gives the exit status. */
int cli_print(const char *text);

/* Each prints to standard output, and gives the exit status. */
int cli_print_manual(const cli_command *const *commands, int count);
int cli_print_completion(const cli_command *const *commands, int count);

/* Runs `act` on a handle that talks to the terminal and that signals stop. The flags are its settings; the
 * first word, if any, is its script, and the others are options. Gives the exit status. */
int cli_with_handle(const cli_call *call, int (*act)(const cli_call *call, wavesmith *w));

/* A bar on a terminal, and nothing elsewhere. Start with a zeroed one. */
typedef struct {
    double started, shown; /* seconds; `shown` is 0 while no bar is on the screen */
    double first_done, last_done;
} cli_progress;

void cli_progress_show(cli_progress *progress, double done, double total);
void cli_progress_erase(cli_progress *progress);

#endif
