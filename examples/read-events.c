/*
 * usage: read-events INPUT
 * Prints every event of a perf.data file, a CTF folder, a result folder or an archive.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include <assay/reader.h>

/* Text from a recording may hold anything, a terminal's control codes included. */
static void print_text(FILE *file, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fputc(isprint((unsigned char)text[i]) ? text[i] : '?', file);
}

static void print_value(struct assay_value value)
{
    if (value.kind == ASSAY_UNSIGNED)
        printf("%" PRIu64, value.unsigned_value);
    else if (value.kind == ASSAY_SIGNED)
        printf("%" PRId64, value.signed_value);
    else if (value.kind == ASSAY_REAL)
        printf("%g", value.real);
    else if (value.kind == ASSAY_TEXT)
        print_text(stdout, value.text, value.size);
    else
        printf("...");
}

static void print_event(const struct assay_event *event)
{
    const char *name = assay_event_name(event);
    printf("%" PRId64 " ", assay_event_time(event));
    print_text(stdout, name, strlen(name));
    printf(" pid=%d tid=%d cpu=%d ip=%#" PRIx64 " period=%" PRIu64, assay_event_pid(event),
           assay_event_tid(event), assay_event_cpu(event), assay_event_ip(event),
           assay_event_period(event));
    struct assay_value value;
    for (size_t i = 0; (name = assay_event_field_at(event, i, &value)) != NULL; i++) {
        putchar(' ');
        print_text(stdout, name, strlen(name));
        putchar('=');
        print_value(value);
    }
    putchar('\n');
}

static void complain(void *file, const char *text)
{
    fputs("read-events: ", (FILE *)file);
    print_text((FILE *)file, text, strlen(text));
    fputc('\n', (FILE *)file);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: read-events INPUT\n", stderr);
        return 2;
    }
    struct assay_reader_options options = {sizeof(options), complain, stderr};
    struct assay_reader *reader;
    const struct assay_event *event;
    struct assay_error *error = assay_reader_open(argv[1], &options, &reader);
    while (!error && (error = assay_reader_next(reader, &event)) == NULL && event)
        print_event(event);

    int status = error ? 1 : 0;
    if (error)
        complain(stderr, assay_error_message(error));
    else
        fprintf(stderr, "%s, %" PRIu64 " lost\n",
                assay_reader_is_complete(reader) ? "complete" : "incomplete",
                assay_reader_lost(reader));
    assay_error_free(error);
    assay_reader_close(reader);
    return status;
}
