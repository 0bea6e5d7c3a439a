/* Device and pinned memory. Each allocation ends at a guard; the slack before it is checked when it is freed.
 */
#include "tests/shim/shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A GPU aligns to 256 bytes, but its widest access needs only this, and less slack hides less. */
enum { ALIGNMENT = 16, GUARD = 16 << 20, POISON = 0xff };

typedef struct allocation {
    unsigned char *pages, *start;
    size_t page_bytes, bytes;
    bool pinned;
    struct allocation *next;
} allocation;

static allocation *allocations;
static size_t bytes_used;

static size_t capacity(void) {
    const char *megabytes = getenv("SHIM_MEGABYTES");
    return (megabytes ? strtoul(megabytes, NULL, 10) : 2048) << 20;
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static bool holds(const allocation *a, const unsigned char *address, size_t bytes) {
    return address >= a->start && address + bytes <= a->start + a->bytes;
}

void shim_open_memory(bool open) {
    for (const allocation *a = allocations; a; a = a->next)
        if (!a->pinned) mprotect(a->pages, a->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void shim_check_device(const void *address, unsigned long bytes) {
    for (allocation **link = &allocations, *a; (a = *link); link = &a->next) {
        if (a->pinned || !holds(a, address, bytes)) continue;
        *link = a->next; /* to the front, since the next read is likely to be here too */
        a->next = allocations;
        allocations = a;
        return;
    }
    shim_fault("%lu bytes at %p lie outside device memory", bytes, address);
}

bool shim_is_pinned(const void *address, size_t bytes) {
    for (const allocation *a = allocations; a; a = a->next)
        if (a->pinned && holds(a, address, bytes)) return true;
    return false;
}

int shim_allocation_count(void) {
    int count = 0;
    for (const allocation *a = allocations; a; a = a->next) count++;
    return count;
}

static int allocate(void **memory, size_t bytes, bool pinned) {
    if (!bytes) return SHIM_INVALID_VALUE;
    if (!pinned && bytes_used + bytes > capacity()) return SHIM_OUT_OF_MEMORY;
    size_t page_bytes = round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
    unsigned char *range = mmap(NULL, page_bytes + 2 * (size_t)GUARD, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) return SHIM_OUT_OF_MEMORY;
    allocation *a = shim_new(sizeof *a);
    *a = (allocation){range + GUARD, range + GUARD + page_bytes - round_up(bytes, ALIGNMENT),
                      page_bytes,    bytes,
                      pinned,        allocations};
    mprotect(a->pages, page_bytes, PROT_READ | PROT_WRITE);
    memset(a->pages, POISON, page_bytes);
    if (!pinned) mprotect(a->pages, page_bytes, PROT_NONE);
    if (!pinned) bytes_used += bytes;
    allocations = a;
    *memory = a->start;
    return 0;
}

static void check_slack(const unsigned char *first, const unsigned char *end) {
    for (; first < end; first++)
        if (*first != POISON) shim_fault("%p, just outside an allocation, was written", (const void *)first);
}

static int release(void *memory, bool pinned) {
    shim_finish_streams();
    allocation **link = &allocations;
    while (*link && ((*link)->start != memory || (*link)->pinned != pinned)) link = &(*link)->next;
    allocation *a = *link;
    if (!a) shim_fault("%p was freed, but is no such allocation", memory);
    mprotect(a->pages, a->page_bytes, PROT_READ);
    check_slack(a->pages, a->start);
    check_slack(a->start + a->bytes, a->pages + a->page_bytes);
    munmap(a->pages - GUARD, a->page_bytes + 2 * (size_t)GUARD);
    if (!pinned) bytes_used -= a->bytes;
    *link = a->next;
    free(a);
    return 0;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    shim_enter();
    *total = capacity();
    *available = *total - bytes_used;
    return shim_leave(0);
}

int cuPointerGetAttribute(int *value, int attribute, const void *address) {
    enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, HOST_MEMORY = 1, DEVICE_MEMORY = 2 };
    shim_enter();
    const allocation *a = allocations;
    while (a && !holds(a, address, 1)) a = a->next;
    if (!a || (attribute != MEMORY_TYPE && attribute != DEVICE_ORDINAL))
        return shim_leave(SHIM_INVALID_VALUE);
    *value = attribute == DEVICE_ORDINAL ? 0 : a->pinned ? HOST_MEMORY : DEVICE_MEMORY;
    return shim_leave(0);
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    shim_enter();
    return shim_leave(allocate(memory, bytes, false));
}

int cuMemAllocHost_v2(void **memory, size_t bytes) {
    shim_enter();
    return shim_leave(allocate(memory, bytes, true));
}

int cuMemFree_v2(void *memory) {
    shim_enter();
    return shim_leave(release(memory, false));
}

int cuMemFreeHost(void *memory) {
    shim_enter();
    return shim_leave(release(memory, true));
}
