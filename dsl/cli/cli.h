/* The command line. Each command is a cli_command in commands/, listed in main.c. */
#ifndef WS_CLI_H
#define WS_CLI_H

#include "codegen/support/arena.h"
#include "dsl/include/wavesmith.h"
#include "runtime/system/disk.h"

enum { CLI_MAX_FLAGS = 32 };

typedef enum {
    CLI_PLAIN,   /* text or a switch, which the command reads */
    CLI_SETTING, /* for wavesmith_set: --save-state is save_state, and --no-pictures sets pictures to false */
    /* Numbers, which the parser checks. */
    CLI_NUMBER,
    CLI_PAIR,
    CLI_NUMBERS,
    CLI_SIZES,
    CLI_INDEX,
    CLI_REFINEMENT,
    CLI_SECONDS,
    CLI_HERTZ,
    CLI_SHARE
} cli_kind;

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* how --help names its value; NULL for a switch */
    const char *help;
    cli_kind kind;
} cli_flag;

/* Rows that several commands have. */
/* clang-format off */
#define CLI_DEVICE_FLAG {"device", "N", "which GPU, from 0", CLI_SETTING}
#define CLI_THREADS_FLAG {"threads", "N", "how many threads (default: all cores)", CLI_SETTING}
#define CLI_SCHEDULE_FLAG {"schedule", "TEXT", "force a schedule, as run.json gives it", CLI_SETTING}
#define CLI_ENGINE_FLAGS \
    {"backend", "NAME", "auto (default), cpu, tcc, cuda or reference", CLI_SETTING}, \
    CLI_THREADS_FLAG, CLI_DEVICE_FLAG, CLI_SCHEDULE_FLAG
#define CLI_QUIET_FLAG {"quiet", NULL, "print no notes and no progress", CLI_PLAIN}
#define CLI_OVERWRITE_FLAG \
    {"overwrite", NULL, "replace files and unfinished work that are in the way, but no input", CLI_SETTING}
#define CLI_PICTURE_FLAGS(kind) \
    {"picture-format", "NAME", "png (default), svg or pdf", kind}, \
    {"picture-size", "SIZE", "such as 85mm, 7x4.5in or 1200x800px (default: chosen)", kind}
#define CLI_OUTPUT_FLAGS(what) \
    {"out", "DIR", "where " what " go (default: out)", CLI_SETTING}, \
    {"no-pictures", NULL, "draw no pictures", CLI_SETTING}, CLI_PICTURE_FLAGS(CLI_SETTING), \
    CLI_OVERWRITE_FLAG, CLI_QUIET_FLAG
/* clang-format on */

/* What a flag was given. */
typedef struct {
    const char *text; /* NULL if the flag is absent; "" for a switch */
    int count;
    double numbers[WAVESMITH_MAX_RANK];
} cli_argument;

typedef struct {
    const struct cli_command *command;
    char **words;
    int word_count;
    cli_argument arguments[CLI_MAX_FLAGS];
    bool wants_help;
    wavesmith *w;
    ws_error error; /* set by whatever gives false */
} cli_call;

typedef struct cli_command {
    const char *name, *usage, *summary;
    const char *details;         /* for --help; may be NULL */
    int least_words, most_words; /* besides flags, if it takes no script */
    bool takes_script;           /* and then any number of options */
    bool forbids_runs;           /* by the script itself */
    bool loads_script;           /* itself, so its handle comes without one */
    bool may_lack_script;
    cli_flag flags[CLI_MAX_FLAGS];
    bool (*run)(cli_call *call);
} cli_command;

extern const cli_command cli_run, cli_gradient, cli_migrate, cli_invert, cli_check, cli_compare, cli_tune,
    cli_emit, cli_devices, cli_convert, cli_plot;

/* `rest` is what follows the command's name, and ends with NULL. It is cut up and reordered in place. */
bool cli_parse(cli_call *call, char **rest);
bool cli_asks_for_help(const char *word);
const cli_argument *cli_argument_of(const cli_call *call, const char *flag);
/* NULL if the flag was not given; "" for a switch that was. */
const char *cli_value(const cli_call *call, const char *flag);
double cli_number(const cli_call *call, const char *flag, double fallback);

/* False, with a message about the command. */
#define cli_refuse(call, ...)                                                                                \
    ws_input_error(&(call)->error, WS_IN_FILE(ws_path_format("wavesmith %s", (call)->command->name).text),   \
                   __VA_ARGS__)
/* Whether a call of the library went well. If not, the command has its message. */
bool cli_succeeded(cli_call *call, wavesmith_status status);
/* To standard output, which it flushes. */
bool cli_print(cli_call *call, const char *text);
/* The list ends with NULL. */
bool cli_print_manual(cli_call *call, const cli_command *const *commands);

/* Cuts a copy of the list at each separator, of which "" is none. False if a value is empty. */
bool cli_split_list(const char *list, const char *separator, ws_arena *arena, wavesmith_sweep *sweep);
/* The same for name=LIST, with a message. */
bool cli_read_sweep(cli_call *call, const char *word, const char *separator, ws_arena *arena,
                    wavesmith_sweep *sweep);
/* With the options that follow it. */
bool cli_load_script(cli_call *call);

/* Gives the handle its settings and the script, and runs the command. Signals stop it. */
bool cli_run_with_script(cli_call *call);
wavesmith_status cli_apply_setting(wavesmith *w, const cli_flag *flag, const char *text);
/* Print notes and warnings, and on a terminal a progress bar. */
wavesmith_callbacks cli_callbacks(bool quiet);
void cli_erase_progress(void);

#endif
