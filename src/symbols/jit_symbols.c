#include "symbols/jit_symbols.h"

#include "base/file.h"
#include "base/memory.h"

#define JIT_FILE_MAX ((off_t)4 << 30)

/* It is read, not mapped, because the JIT may be running still. */
static struct error *read_bounded(const char *path, char **data, size_t *size)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > JIT_FILE_MAX)
        return error_new(ERROR_INPUT, "%s is not used: it is larger than the limit of 4 GB", path);
    return read_text_file(path, data, size);
}

typedef struct error *jit_reader(struct jit_code *jit, struct bytes contents, const char *path,
                                 struct symbol_table *table);

static bool read_jit_file(struct object_state *state, const char *path, jit_reader *reader)
{
    const struct catalog *catalog = state->catalog;
    const char *symfs = catalog->paths.symfs;
    const char *copy = path && symfs ? arena_format(&state->storage, "%s%s", symfs, path) : NULL;
    if (copy && is_stored_file(copy))
        path = copy;
    else if (!path || catalog->is_foreign || !is_stored_file(path))
        return false;
    AUTO_FREE char *data = NULL;
    size_t size = 0;
    struct error *error = read_bounded(path, &data, &size);
    struct bytes contents = {(uint8_t *)data, size};
    object_complain(state, PROBLEM_OTHER,
                    error ?: reader(&state->jit, contents, path, &state->symbols));
    return true;
}

struct error *read_jit_symbols(struct object_state *state)
{
    if (!state->pid)
        return NULL;
    bool has_map = read_jit_file(state, state->jit.map_path ?: state->object.path, jit_add_map);
    bool has_dump = read_jit_file(state, state->jit.dump_path, jit_add_dump);
    if (!has_map && !has_dump)
        object_complain(state, PROBLEM_NO_JIT_MAP,
                        error_new(ERROR_INPUT, "cannot find %s", state->object.path));
    return jit_seal(&state->jit, &state->symbols);
}
