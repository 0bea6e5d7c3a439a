#include "runtime/system/text/escape.h"

#include "runtime/system/text/words.h"

#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { REPLACEMENT = 0xfffd };

int ws_next_character(const char **text) {
    char *rest = (char *)*text;
    wchar_t code = (unsigned char)*(*text)++;
    if (code < 0x80) return (int)code;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1) return REPLACEMENT;
    size_t room = sizeof code;
    iconv(decoder, &rest, &(size_t){strnlen(rest, 4)}, &(char *){(char *)&code}, &room);
    iconv_close(decoder);
    if (room || code > 0x10ffff) return REPLACEMENT;
    *text = rest;
    return (int)code;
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
