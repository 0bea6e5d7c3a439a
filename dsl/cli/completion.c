/* Completion for bash, from the command tables. */
#include "dsl/cli/cli.h"

#include <stdio.h>
#include <string.h>

extern const char cli_completion_script[];

static bool is_in_word(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; }

/* A help text such as "of traces: npy (default), segy or su" lists the flag's values. */
static void print_choices(const char *help) {
    static const char note[] = " (default)";
    const char *end = NULL;
    for (const char *at = help; (at = strstr(at, " or ")); at++) end = at;
    if (!end) return;
    for (const char *c = end + strlen(" or "); is_in_word(*c); c++) putchar(*c);
    for (bool more = true; more;) {
        if ((size_t)(end - help) >= strlen(note) && strncmp(end - strlen(note), note, strlen(note)) == 0)
            end -= strlen(note);
        const char *start = end;
        while (start > help && is_in_word(start[-1])) start--;
        printf(" %.*s", (int)(end - start), start);
        more = start - help >= 2 && start[-2] == ',';
        if (more) end = start - 2;
    }
}

static void print_command(const cli_command *command) {
    printf("  %s)\n    flags='--help", command->name);
    for (const cli_flag *flag = command->flags; flag->name; flag++) printf(" --%s", flag->name);
    printf("' takes_script=%s\n    case $2 in\n", command->takes_script ? "true" : "false");
    for (const cli_flag *flag = command->flags; flag->name; flag++) {
        if (!flag->value) continue;
        printf("      --%s) value='%s' choices='", flag->name, flag->value);
        if (strcmp(flag->value, "NAME") == 0 || strcmp(flag->value, "FORMAT") == 0 ||
            strcmp(flag->value, "LIST") == 0)
            print_choices(flag->help);
        puts("' ;;");
    }
    puts("    esac ;;");
}

int cli_print_completion(const cli_command *const *commands, int count) {
    fputs("# shellcheck shell=bash\n\n# What command $1 takes, and what its flag $2 "
          "does.\n_wavesmith_look_up() {\n  commands='help",
          stdout);
    for (int k = 0; k < count; k++) printf(" %s", commands[k]->name);
    puts("'\n  case $1 in");
    for (int k = 0; k < count; k++) print_command(commands[k]);
    puts("  esac\n}\n");
    return cli_print(cli_completion_script);
}
