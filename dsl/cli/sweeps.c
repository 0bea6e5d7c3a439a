/* Words such as order=2,4,8. */
#include "dsl/cli/cli.h"

#include <string.h>

bool cli_split_list(const char *list, const char *separator, ws_arena *arena, wavesmith_sweep *sweep) {
    char *rest = (char *)ws_arena_format(arena, "%s", list);
    const char **values = WS_NEW(arena, const char *, strlen(list) + 1);
    sweep->values = values;
    while (rest && !arena->failed)
        if (!*(values[sweep->count++] = strsep(&rest, separator)) && *list) return false;
    return true;
}

bool cli_read_sweep(cli_call *call, const char *word, const char *separator, ws_arena *arena,
                    wavesmith_sweep *sweep) {
    const char *list = strchr(word, '=');
    if (!list || list == word || !cli_split_list(list + 1, separator, arena, sweep))
        return cli_refuse(
            call, "'%s' is not name=value,value,...; write it with no spaces, as in order=2,4,8", word);
    sweep->name = ws_arena_format(arena, "%.*s", (int)(list - word), word);
    return !arena->failed || ws_out_of_memory(&call->error);
}
