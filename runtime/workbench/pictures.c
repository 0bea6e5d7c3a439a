#include "runtime/workbench/workbench.h"

bool ws_claim_pictures(ws_presentation presentation, const char *const *names, ws_error *error) {
    if (!presentation.pictures) return true;
    for (; *names; names++)
        if (!ws_claim_file(presentation.policy, ws_path_format("%s/%s", presentation.pictures, *names).text,
                           error))
            return false;
    return ws_make_folder(presentation.pictures, error);
}
