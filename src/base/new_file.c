#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

static struct error *open_as(struct new_file *file, const char *name, int flags, mode_t mode)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (fd < 0)
        return error_writing(errno, file->path);
    out_init_fd(&file->out, fd, file->path);
    return NULL;
}

struct error *new_file_open(struct new_file *file, const char *path, mode_t mode)
{
    char *name;
    *file = (struct new_file){.out.fd = -1};
    TRY(ALLOCATED(file->path = strdup(path)));
    if (asprintf(&name, "%s.%d-%llx.tmp", path, getpid(), (long long)monotonic_ns()) < 0)
        return error_no_memory();
    AUTO_FREE char *temporary = name;
    TRY(open_as(file, temporary, O_EXCL, mode));
    file->temporary_path = TAKE(temporary);
    return NULL;
}

struct error *new_file_open_in(struct new_file *file, const char *folder, const char *name,
                               mode_t mode)
{
    CLEANUP(out_deinit) struct out path = {0};
    out_format(&path, "%s/%s", folder, name);
    TRY(out_flush(&path));
    return new_file_open(file, out_text(&path), mode);
}

struct error *new_file_open_users_choice(struct new_file *file, const char *path, mode_t mode)
{
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode))
        return new_file_open(file, path, mode);
    *file = (struct new_file){.out.fd = -1};
    TRY(ALLOCATED(file->path = strdup(path)));
    return open_as(file, path, O_TRUNC | O_NOCTTY, mode);
}

struct error *new_file_commit(struct new_file *file)
{
    TRY(out_flush(&file->out));
    int fd = file->out.fd;
    file->out.fd = -1;
    if (close(fd) != 0 || (file->temporary_path && rename(file->temporary_path, file->path) != 0))
        return error_writing(errno, file->path);
    free(TAKE(file->temporary_path));
    return NULL;
}

void new_file_deinit(struct new_file *file)
{
    if (!file->path)
        return;
    close_fd(&file->out.fd);
    if (file->temporary_path)
        unlink(file->temporary_path);
    out_deinit(&file->out);
    free(TAKE(file->temporary_path));
    free(TAKE(file->path));
}
