#include "runtime/system/text/words.h"

#include <iconv.h>

int ws_next_character(const char **text) {
    char *rest = (char *)*text;
    wchar_t code = (unsigned char)*(*text)++;
    if (code < 0x80) return (int)code;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1) return WS_NOT_UTF8;
    size_t room = sizeof code;
    iconv(decoder, &rest, &(size_t){strnlen(rest, 4)}, &(char *){(char *)&code}, &room);
    iconv_close(decoder);
    if (room || code > 0x10ffff) return WS_NOT_UTF8;
    *text = rest;
    return (int)code;
}

ws_path ws_xml_text(const char *string) {
    ws_path text = {""};
    for (const char *start = string; *string; start = string) {
        int code = ws_next_character(&string);
        if (code < ' ' || code == 0xfffe || code == 0xffff) code = WS_NOT_UTF8; /* not in XML 1.0 */
        if (code == WS_NOT_UTF8 || (code < 0x80 && strchr("<>&\"'", code)))
            text = ws_path_format("%s&#x%x;", text.text, code);
        else
            text = ws_path_format("%s%.*s", text.text, (int)(string - start), start);
    }
    return text;
}

ws_stem ws_file_stem(const char *name) {
    ws_stem stem = {""};
    size_t used = 0;
    for (const char *c = name; *c;) {
        const char *start = c;
        int code = ws_next_character(&c);
        bool plain = code >= 0xa0 ? code != WS_NOT_UTF8
                                  : ws_is_letter(*start) || ws_is_digit(*start) || strchr("_+-", *start) ||
                                        (code == '.' && start > name);
        for (; start < c; start++) {
            used += (size_t)snprintf(stem.text + used, 4, plain ? "%c" : "%%%02X", (unsigned char)*start);
            if (used > WS_MAX_STEM) return (ws_stem){""};
        }
    }
    return stem;
}
