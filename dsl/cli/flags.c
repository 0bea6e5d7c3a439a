/* Sorts a command's flags from its words. */
#include "dsl/cli/cli.h"
#include "runtime/system/text/spelling.h"

#include <string.h>

const char *cli_value(const cli_call *call, const char *flag) {
    for (int k = 0; call->command->flags[k].name; k++)
        if (strcmp(call->command->flags[k].name, flag) == 0) return call->values[k];
    return NULL;
}

bool cli_asks_for_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

/* Takes --name, --name=value or --name value, and leaves `rest` at the last word used. */
static bool take_flag(cli_call *call, char ***rest, ws_error *error) {
    char *name = **rest + strspn(**rest, "-"), *value = strchr(name, '='), *next = (*rest)[1];
    if (value) *value++ = '\0';
    ws_spelling spelling = {.word = name};
    for (int k = 0; call->command->flags[k].name; k++) {
        const cli_flag *flag = &call->command->flags[k];
        ws_spelling_offer(&spelling, flag->name);
        if (strcmp(name, flag->name) != 0) continue;
        bool takes_next = flag->value && !value;
        if (takes_next && (!next || strncmp(next, "--", 2) == 0))
            return ws_input_error(error, WS_NOWHERE, "--%s needs a value: --%s %s", name, name, flag->value);
        if (!flag->value && value) return ws_input_error(error, WS_NOWHERE, "--%s takes no value", name);
        call->values[k] = takes_next ? next : value ? value : "";
        *rest += takes_next;
        return true;
    }
    if (spelling.nearest)
        return ws_input_error(error, WS_NOWHERE, "there is no flag --%s; did you mean --%s?", name,
                              spelling.nearest);
    return ws_input_error(
        error, WS_NOWHERE, "there is no flag --%s; see wavesmith %s --help%s", name, call->command->name,
        call->command->takes_script ? ". A script's options are name=value, with no dashes" : "");
}

bool cli_parse(const cli_command *command, char **rest, cli_call *call, ws_error *error) {
    *call = (cli_call){.command = command, .words = rest};
    for (bool flags_end = false; *rest && !call->wants_help; rest++) {
        if (flags_end || (*rest)[0] != '-' || !(*rest)[1])
            call->words[call->word_count++] = *rest;
        else if (strcmp(*rest, "--") == 0)
            flags_end = true;
        else if (cli_asks_for_help(*rest))
            call->wants_help = true;
        else if (!take_flag(call, &rest, error))
            return false;
    }
    bool too_many = !command->takes_script && call->word_count > command->most_words;
    return call->wants_help ||
           (!too_many && call->word_count >= (command->takes_script ? 1 : command->least_words)) ||
           ws_input_error(error, WS_NOWHERE, "too %s arguments. Usage: wavesmith %s %s",
                          too_many ? "many" : "few", command->name, command->usage);
}
