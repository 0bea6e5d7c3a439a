#include "runtime/system/text/escape.h"

#include "runtime/system/text/words.h"

#include <stdio.h>
#include <string.h>

enum { REPLACEMENT = 0xfffd };

int ws_next_character(const char **text) {
    const unsigned char *bytes = (const unsigned char *)*text;
    *text += 1;
    if (bytes[0] < 0x80) return bytes[0];
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4) return REPLACEMENT;
    int more = bytes[0] < 0xe0 ? 1 : bytes[0] < 0xf0 ? 2 : 3, code = bytes[0] & 0x3f >> more;
    for (int k = 1; k <= more; k++) {
        if (bytes[k] >> 6 != 2) return REPLACEMENT;
        code = code << 6 | (bytes[k] & 0x3f);
    }
    static const int least[] = {0, 0x80, 0x800, 0x10000};
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return REPLACEMENT;
    *text += more;
    return code;
}

void ws_add_utf8(ws_text *text, const char *string) {
    for (const char *start = string; *string; start = string)
        if (ws_next_character(&string) == REPLACEMENT)
            ws_text_add(text, "\ufffd");
        else
            ws_text_append(text, start, (size_t)(string - start));
}

void ws_add_xml_text(ws_text *text, const char *string) {
    for (const char *start = string; *string; start = string) {
        int code = ws_next_character(&string);
        if (code < ' ' || code == 0xfffe || code == 0xffff) code = REPLACEMENT; /* not in XML 1.0 */
        if (code == REPLACEMENT || (code < 0x80 && strchr("<>&\"'", code)))
            ws_text_format(text, "&#x%x;", code);
        else
            ws_text_append(text, start, (size_t)(string - start));
    }
}

ws_stem ws_file_stem(const char *name) {
    ws_stem stem = {""};
    size_t used = 0;
    for (const char *c = name; *c;) {
        const char *start = c;
        int code = ws_next_character(&c);
        bool plain = code >= 0xa0 ? code != REPLACEMENT
                                  : ws_is_letter(*start) || ws_is_digit(*start) || strchr("_+-", *start) ||
                                        (code == '.' && start > name);
        for (; start < c; start++) {
            used += (size_t)snprintf(stem.text + used, 4, plain ? "%c" : "%%%02X", (unsigned char)*start);
            if (used > WS_MAX_STEM) return (ws_stem){""};
        }
    }
    return stem;
}
