#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

void advise_huge_pages(void *memory, size_t size)
{
    /* With malloc's header, so that its mapping stays in one piece and can still be remapped. */
    size_t before = (uintptr_t)memory & ((uintptr_t)getpagesize() - 1);
    madvise((char *)memory - before, before + size, MADV_HUGEPAGE);
}

void *allocate_table(size_t count, size_t size)
{
    enum { HUGE_PAGE_SIZE = 2 << 20 };
    size_t total;
    void *table;
    if (__builtin_mul_overflow(count, size, &total) ||
        posix_memalign(&table, total < HUGE_PAGE_SIZE ? 16 : HUGE_PAGE_SIZE, total))
        return NULL;
    if (total >= HUGE_PAGE_SIZE)
        advise_huge_pages(table, total);
    /* calloc() would leave fresh pages alone, to fault once when read and again when written. */
    return memset(table, 0, total);
}
