/*
 * usage: with_assay FOLDER COUNT [STREAMS]. Writes the same events as with_babeltrace.c, dealt
 * to the streams in turn.
 */
#include <stdio.h>
#include <stdlib.h>

#include <assay/ctf.h>

static void check(struct assay_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", assay_error_message(error));
        exit(1);
    }
}

int main(int argc, char **argv)
{
    size_t stream_count = argc == 4 ? strtoul(argv[3], NULL, 10) : 1;
    if (argc < 3 || argc > 4 || stream_count == 0)
        return 2;
    struct assay_ctf_trace *trace;
    struct assay_ctf_channel *channel;
    const struct assay_ctf_event_class *request;
    check(assay_ctf_create(argv[1], NULL, &trace));
    check(assay_ctf_add_channel(trace, NULL, &channel));
    const struct assay_ctf_field fields[] = {
        {"address", assay_ctf_unsigned(trace, 64)},
        {"size", assay_ctf_unsigned(trace, 32)},
        {"status", assay_ctf_signed(trace, 32)},
        {"path", assay_ctf_string(trace)},
    };
    check(assay_ctf_add_event_class(channel, "request", fields, 4, &request));
    struct assay_ctf_stream **streams = calloc(stream_count, sizeof(struct assay_ctf_stream *));
    if (!streams)
        return 1;
    for (size_t i = 0; i < stream_count; i++)
        check(assay_ctf_add_stream(channel, i, NULL, 0, &streams[i]));

    size_t turn = 0;
    for (uint64_t i = 0, count = strtoull(argv[2], NULL, 10); i < count; i++) {
        const struct assay_value values[] = {assay_unsigned(i * 64), assay_unsigned(i % 4096),
                                             assay_signed(-(int64_t)(i % 3)),
                                             assay_text(i % 2 ? "/index.html" : "/a/longer/path")};
        check(assay_ctf_append(streams[turn], request, i * 100, values, 4));
        if (++turn == stream_count)
            turn = 0;
    }
    free(streams);
    check(assay_ctf_close(trace));
    return 0;
}
