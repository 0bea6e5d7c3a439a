#include "runtime/device/jit/cache.h"

#include "codegen/support/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 512 << 20, STALE_SECONDS = 24 * 3600 };
#define PREFIX "ws1-"

typedef struct {
    uint64_t count, checksum;
} trailer;

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Many systems give each user a group of the same name, and make folders that it can write. */
static bool is_own_group(gid_t id) {
    char user_text[4096], group_text[4096];
    struct passwd user, *has_user = NULL;
    struct group group, *has_group = NULL;
    getpwuid_r(geteuid(), &user, user_text, sizeof user_text, &has_user);
    getgrgid_r(id, &group, group_text, sizeof group_text, &has_group);
    return has_user && has_group && strcmp(user.pw_name, group.gr_name) == 0 && !group.gr_mem[0];
}

/* Whoever can write in the folder could swap an entry between its check and its loading. */
static bool find_folder(ws_path *folder) {
    const char *own = getenv("WAVESMITH_CACHE"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        *folder = ws_path_format("%s", own);
    else if (shared && *shared == '/')
        *folder = ws_path_format("%s/wavesmith", shared);
    else if (home && *home)
        *folder = ws_path_format("%s/.cache/wavesmith", home);
    else
        return false;
    ws_error ignored;
    struct stat status;
    if (!ws_path_exists(folder->text) && ws_make_folder(folder->text, &ignored)) chmod(folder->text, 0700);
    return stat(folder->text, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & S_IWOTH) && (!(status.st_mode & S_IWGRP) || is_own_group(status.st_gid));
}

ws_cache_key ws_make_cache_key(const char *extension, const char *const *parts) {
    uint64_t hash = ws_hash_text(WS_HASH_START, WAVESMITH_VERSION);
    uint32_t second = 0;
    for (; *parts; parts++) {
        hash = ws_hash_text(hash, *parts);
        second = second * 31 + ws_checksum(*parts, strlen(*parts));
    }
    ws_cache_key key;
    snprintf(key.name, sizeof key.name, PREFIX "%016" PRIx64 "%08" PRIx32 ".%s", hash, second, extension);
    return key;
}

bool ws_cache_find(const ws_cache_key *key, ws_path *path, ws_text *content) {
    ws_path folder;
    if (!find_folder(&folder)) return false;
    ws_path entry = ws_path_format("%s/%s", folder.text, key->name);
    struct stat status;
    ws_error ignored;
    void *bytes;
    size_t count;
    if (lstat(entry.text, &status) != 0 || !S_ISREG(status.st_mode) || !is_private(&status) ||
        !ws_read_file(entry.text, &bytes, &count, &ignored))
        return false;
    trailer end = {0};
    if (count >= sizeof end) memcpy(&end, (char *)bytes + count - sizeof end, sizeof end);
    bool whole = count >= sizeof end && end.count == count - sizeof end &&
                 end.checksum == ws_checksum(bytes, end.count) + UINT64_C(1);
    if (whole && content) ws_text_append(content, bytes, end.count);
    if (whole && path) *path = entry;
    if (whole) utimensat(AT_FDCWD, entry.text, NULL, 0);
    free(bytes);
    return whole;
}

/* Removes the entry unused for longest if the cache is too full, and work that a killed process left. */
static bool prune_once(const ws_path *folder) {
    DIR *listing = opendir(folder->text);
    ws_path oldest = {""};
    time_t oldest_time = 0;
    double total = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        ws_path path = ws_path_format("%s/%s", folder->text, entry->d_name);
        struct stat status;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0 || lstat(path.text, &status) != 0) continue;
        if (S_ISDIR(status.st_mode) && time(NULL) - status.st_mtime > STALE_SECONDS)
            ws_remove_work_folder(&path);
        /* Tuning results are tiny, and took long to find. */
        if (!S_ISREG(status.st_mode) || strcmp(ws_path_extension(entry->d_name), "tuned") == 0) continue;
        total += (double)status.st_size;
        if (!*oldest.text || status.st_mtime < oldest_time) oldest = path, oldest_time = status.st_mtime;
    }
    if (listing) closedir(listing);
    return total > MOST_BYTES && unlink(oldest.text) == 0;
}

bool ws_cache_put(const ws_cache_key *key, const void *bytes, size_t count) {
    ws_path folder;
    if (!find_folder(&folder)) return false;
    ws_path entry = ws_path_format("%s/%s", folder.text, key->name),
            temporary = ws_path_format("%s.XXXXXX", entry.text);
    int descriptor = mkostemp(temporary.text, O_CLOEXEC);
    if (descriptor < 0) return false;
    trailer end = {count, ws_checksum(bytes, count) + UINT64_C(1)};
    bool ok = write(descriptor, bytes, count) == (ssize_t)count &&
              write(descriptor, &end, sizeof end) == sizeof end;
    ok = close(descriptor) == 0 && ok && rename(temporary.text, entry.text) == 0;
    if (!ok) unlink(temporary.text);
    while (prune_once(&folder)) {
    }
    return ok;
}

bool ws_cache_remove(const ws_cache_key *key) {
    ws_path folder;
    return find_folder(&folder) && unlink(ws_path_format("%s/%s", folder.text, key->name).text) == 0;
}

int ws_cache_list(const char *extension, ws_cache_key **keys, ws_path *folder) {
    struct dirent **entries = NULL;
    *folder = (ws_path){""};
    int found = find_folder(folder) ? scandir(folder->text, &entries, NULL, alphasort) : 0, count = 0;
    *keys = calloc((size_t)(found > 0 ? found : 1), sizeof **keys);
    for (int k = 0; k < found; k++) {
        const char *name = entries[k]->d_name;
        if (*keys && strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
            strcmp(ws_path_extension(name), extension) == 0 && strlen(name) < sizeof(*keys)->name)
            memcpy((*keys)[count++].name, name, strlen(name));
        free(entries[k]);
    }
    free((void *)entries);
    return count;
}

bool ws_make_work_folder(ws_path *folder) {
    ws_path cache;
    if (find_folder(&cache)) {
        *folder = ws_path_format("%s%s/" PREFIX "work-XXXXXX", *cache.text == '/' ? "" : "./", cache.text);
        if (mkdtemp(folder->text)) return true;
    }
    const char *temporary = getenv("TMPDIR");
    *folder = ws_path_format("%s/wavesmith-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    return mkdtemp(folder->text) != NULL;
}

void ws_remove_work_folder(const ws_path *folder) {
    DIR *listing = opendir(folder->text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing) closedir(listing);
    rmdir(folder->text);
}
