/* The manual page, from the command tables. */
#include "dsl/cli/cli.h"

#include <stdio.h>

extern const char cli_manual_ending[];

/* As plain text in roff, where a backslash escapes and a point or a quote at the start of a line commands. */
static void print_text(const char *before, const char *text) {
    fputs(before, stdout);
    for (const char *c = text; *c; c++) {
        if ((c == text || c[-1] == '\n') && (*c == '.' || *c == '\'')) fputs("\\&", stdout);
        if (*c == '\\' || *c == '-') putchar('\\');
        putchar(*c == '\\' ? 'e' : *c);
    }
}

static void print_command(const cli_command *command) {
    printf(".SS %s\n.B wavesmith %s", command->name, command->name);
    if (*command->usage) print_text("\n", command->usage);
    print_text("\n.PP\n", command->summary);
    print_text(command->details ? ".\n" : ".", command->details ? command->details : "");
    for (const cli_flag *flag = command->flags; flag->name; flag++) {
        print_text("\n.TP\n\\fB\\-\\-", flag->name);
        if (flag->value) print_text("\\fR \\fI", flag->value);
        print_text("\\fR\n", flag->help);
    }
    putchar('\n');
}

bool cli_print_manual(cli_call *call, const cli_command *const *commands) {
    printf(".TH WAVESMITH 1 \"\" \"Wavesmith %s\" \"User Commands\"\n.nh\n.ad l\n"
           ".SH NAME\nwavesmith \\- simulate waves from equations written in Lua\n"
           ".SH SYNOPSIS\n.B wavesmith\n.IR COMMAND \" ...\"\n.SH COMMANDS\n",
           wavesmith_version());
    while (*commands) print_command(*commands++);
    return cli_print(call, cli_manual_ending);
}
