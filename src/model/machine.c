#include "model/machine.h"

struct error *machine_copy(const struct machine *machine, struct arena *storage,
                           struct machine *copy)
{
    *copy = *machine;
    const char **strings[] = {&copy->host, &copy->kernel_release, &copy->architecture,
                              &copy->cpu,  &copy->recorder,       &copy->command};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            TRY(ALLOCATED(*strings[i] = arena_string(storage, *strings[i])));
    return NULL;
}
