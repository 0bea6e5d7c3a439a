#include "runtime/system/replace.h"
#include "runtime/system/text/words.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char list_name[] = ".wavesmith-files";
enum { LARGEST_CHECKSUMMED = 16 << 20 };

static ws_path identity_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return ws_path_format("absent %s", path);
    return ws_path_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static const char *input_at(const ws_write_policy *policy, const char *path) {
    return json_string_value(json_object_get(policy->inputs, identity_of(path).text));
}

void ws_add_input(ws_write_policy *policy, const char *path) {
    if (!policy->inputs) policy->inputs = json_object();
    if (!input_at(policy, path))
        policy->out_of_memory |= json_object_set_new_nocheck(policy->inputs, identity_of(path).text,
                                                             json_string_nocheck(path)) != 0;
}

void ws_free_inputs(ws_write_policy *policy) {
    json_decref(policy->inputs);
    policy->inputs = NULL;
    policy->out_of_memory = false;
}

bool ws_may_replace(const ws_write_policy *policy, const char *path, bool is_own, ws_error *error) {
    struct stat status;
    if (policy->out_of_memory) return ws_out_of_memory(error);
    if (lstat(path, &status) != 0) return true;
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return ws_file_error(error, path,
                             "this is a folder, a pipe or a device, and is in the way of a file; move it");
    const char *input = input_at(policy, path);
    if (input)
        return ws_file_error(error, path, "writing it would replace the input %s; write somewhere else",
                             input);
    return is_own || policy->overwrite ||
           ws_file_error(error, path,
                         "this command did not write this file, or it has changed since; move it away, write "
                         "somewhere else, or replace it with --overwrite");
}

bool ws_may_discard(const ws_write_policy *policy, const char *folder, const char *what,
                    const char *other_way, ws_error *error) {
    return policy->overwrite ||
           ws_file_error(
               error, folder,
               "this folder holds %s; %schoose another with --out, or discard that with --overwrite", what,
               other_way);
}

void ws_remove_own(const ws_write_policy *policy, const char *path) {
    if (!policy->out_of_memory && !input_at(policy, path)) unlink(path);
}

static ws_path checksum_text(const char *path) {
    ws_auto_mapping file = {0};
    if (!ws_map_file(path, &file, &(ws_error){0})) return (ws_path){"unread"};
    return ws_path_format("%08" PRIx32, ws_file_checksum(&file));
}

static ws_path size_and_time(const struct stat *status) {
    return ws_path_format("%jd@%jd.%09ld", (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                          status->st_mtim.tv_nsec);
}

json_t *ws_fingerprint(const char *path) {
    struct stat status = {0};
    lstat(path, &status);
    bool is_small = status.st_size > 0 && status.st_size <= LARGEST_CHECKSUMMED;
    return json_string(is_small ? checksum_text(path).text : size_and_time(&status).text);
}

bool ws_is_unchanged(const char *path, const json_t *fingerprint) {
    struct stat status;
    if (!fingerprint || lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    const char *text = json_string_value(fingerprint);
    if (!text) return ws_modified_at(path) <= json_number_value(fingerprint); /* see ws_files_of_report */
    return strcmp(text, strchr(text, '@') ? size_and_time(&status).text : checksum_text(path).text) == 0;
}

json_t *ws_read_file_list(const char *list, const char *only) {
    json_t *unchanged = json_object();
    FILE *file = fopen(list, "re");
    for (ws_path line; file && fgets(line.text, sizeof line.text, file);) {
        line.text[strcspn(line.text, "\n")] = '\0';
        char *name = strchr(line.text, ' ');
        if (!name) continue;
        *name++ = '\0';
        if ((only && strcmp(name, only) != 0) || strstr(name, "../") || json_object_get(unchanged, name))
            continue;
        json_auto_t *fingerprint = json_string(line.text);
        if (ws_is_unchanged(ws_path_beside(list, name).text, fingerprint))
            json_object_set_new_nocheck(unchanged, name, json_true());
    }
    if (file) fclose(file);
    return unchanged;
}

static bool is_registered(const char *path) {
    json_auto_t *unchanged = ws_read_file_list(ws_path_beside(path, list_name).text, ws_path_name(path));
    return json_object_size(unchanged) > 0;
}

/* How a PNG ends: a text chunk with the CRC-32 of all before it, and then PNG's own last chunk. */
typedef struct {
    char length[4], kind[4], text[28];
    uint32_t checksum;
    char end[12];
} png_ending;

static png_ending ending_for(const void *bytes, size_t count) {
    png_ending ending = {{0, 0, 0, sizeof ending.text},
                         {'t', 'E', 'X', 't'},
                         "Software",
                         0,
                         {0, 0, 0, 0, 'I', 'E', 'N', 'D', '\xae', 'B', '`', '\x82'}};
    ws_path name = ws_path_format("Wavesmith, %08" PRIx32, ws_checksum(bytes, count));
    memcpy(ending.text + sizeof "Software", name.text, sizeof ending.text - sizeof "Software");
    ending.checksum =
        htobe32(ws_checksum((char *)&ending + sizeof ending.length, sizeof ending.kind + sizeof ending.text));
    return ending;
}

typedef struct {
    char bytes[sizeof(png_ending) + 1];
    size_t size; /* it depends only on the kind of picture */
} picture_ending;

static bool is_png(const void *bytes, size_t size) { return size >= 4 && memcmp(bytes, "\x89PNG", 4) == 0; }

/* The kind of picture shows in its first byte. SVG and PDF end with a comment. */
static picture_ending picture_ending_for(const char *bytes, size_t count) {
    picture_ending ending = {0};
    if (is_png(bytes, count)) {
        png_ending chunks = ending_for(bytes, count);
        memcpy(ending.bytes, &chunks, ending.size = sizeof chunks);
    } else {
        bool is_svg = *bytes == '<';
        ending.size =
            (size_t)snprintf(ending.bytes, sizeof ending.bytes, "%s Wavesmith, %08" PRIx32 "%s\n",
                             is_svg ? "<!--" : "%", ws_checksum(bytes, count), is_svg ? " -->" : "");
    }
    return ending;
}

bool ws_write_picture(const char *path, const void *bytes, size_t size, ws_error *error) {
    if (is_png(bytes, size)) size -= sizeof(png_ending){0}.end;
    picture_ending ending = picture_ending_for(bytes, size);
    return ws_write_file(path, bytes, size, ending.bytes, ending.size, error);
}

bool ws_is_own_picture(const char *path) {
    ws_auto_mapping file = {0};
    if (!ws_str_among(ws_str_of(ws_path_extension(path)), "png svg pdf") ||
        !ws_map_file(path, &file, &(ws_error){0}) || file.size < 2 * sizeof(png_ending))
        return false;
    const char *bytes = (const char *)file.bytes;
    size_t length = picture_ending_for(bytes, 4).size, size = file.size - length;
    return memcmp(bytes + size, picture_ending_for(bytes, size).bytes, length) == 0;
}

bool ws_claim_file(const ws_write_policy *policy, const char *path, ws_error *error) {
    return ws_may_replace(policy, path, is_registered(path) || ws_is_own_picture(path), error);
}

/* One appending write, so that processes can share a list. If it fails, the file counts as the user's. */
void ws_register_file(const char *path) {
    if (strchr(ws_path_name(path), '\n') || is_registered(path)) return;
    int list = open(ws_path_beside(path, list_name).text,
                    O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (list < 0) return;
    json_auto_t *fingerprint = ws_fingerprint(path);
    if (fingerprint) dprintf(list, "%s %s\n", json_string_value(fingerprint), ws_path_name(path));
    close(list);
}
