/*
 * What release 1.0 promised. This file compiles only while the headers keep that promise, so a
 * later release adds to it and changes nothing.
 */
#include <assay/ctf.h>
#include <assay/debuginfo.h>
#include <assay/reader.h>
#include <assay/session.h>

#define MEMBER(type, name) (((struct type *)0)->name)
#define SAME_MEMBER(type, name) \
    _Static_assert(offsetof(struct type, name) == offsetof(struct assay_##type, name) && \
                       __builtin_types_compatible_p(__typeof__(MEMBER(type, name)), \
                                                    __typeof__(MEMBER(assay_##type, name))), \
                   #type "." #name)
/* An option struct may grow. These others lie in arrays, or are passed by value. */
#define SAME_SIZE(type) _Static_assert(sizeof(struct type) == sizeof(struct assay_##type), #type)
#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name)

struct value {
    enum assay_value_kind kind;
    union {
        uint64_t unsigned_value;
        int64_t signed_value;
        double real;
        const char *text;
        const void *bytes;
    };
    size_t size;
};
SAME_MEMBER(value, kind);
SAME_MEMBER(value, unsigned_value);
SAME_MEMBER(value, signed_value);
SAME_MEMBER(value, real);
SAME_MEMBER(value, text);
SAME_MEMBER(value, bytes);
SAME_MEMBER(value, size);
SAME_SIZE(value);

struct ctf_field {
    const char *name;
    const struct assay_ctf_type *type;
};
SAME_MEMBER(ctf_field, name);
SAME_MEMBER(ctf_field, type);
SAME_SIZE(ctf_field);

struct ctf_label {
    const char *name;
    int64_t low;
    int64_t high;
};
SAME_MEMBER(ctf_label, name);
SAME_MEMBER(ctf_label, low);
SAME_MEMBER(ctf_label, high);
SAME_SIZE(ctf_label);

struct ctf_options {
    size_t size;
    size_t packet_size;
    uint64_t version;
};
SAME_MEMBER(ctf_options, size);
SAME_MEMBER(ctf_options, packet_size);
SAME_MEMBER(ctf_options, version);

struct ctf_channel_options {
    size_t size;
    const char *name;
    const char *clock_name;
    uint64_t clock_frequency;
    int64_t clock_offset_ns;
    bool clock_is_from_1970;
    const struct assay_ctf_field *packet_context;
    size_t packet_context_count;
    const struct assay_ctf_field *event_context;
    size_t event_context_count;
};
SAME_MEMBER(ctf_channel_options, size);
SAME_MEMBER(ctf_channel_options, name);
SAME_MEMBER(ctf_channel_options, clock_name);
SAME_MEMBER(ctf_channel_options, clock_frequency);
SAME_MEMBER(ctf_channel_options, clock_offset_ns);
SAME_MEMBER(ctf_channel_options, clock_is_from_1970);
SAME_MEMBER(ctf_channel_options, packet_context);
SAME_MEMBER(ctf_channel_options, packet_context_count);
SAME_MEMBER(ctf_channel_options, event_context);
SAME_MEMBER(ctf_channel_options, event_context_count);

struct debuginfo_options {
    size_t size;
    uint64_t cpu_count;
};
SAME_MEMBER(debuginfo_options, size);
SAME_MEMBER(debuginfo_options, cpu_count);

struct reader_options {
    size_t size;
    void (*on_message)(void *context, const char *text);
    void *context;
};
SAME_MEMBER(reader_options, size);
SAME_MEMBER(reader_options, on_message);
SAME_MEMBER(reader_options, context);

struct session_options {
    size_t size;
    const char *folder;
    const char *const *profilers;
    uint64_t flags;
    void (*on_message)(void *context, const char *text);
    void *context;
};
SAME_MEMBER(session_options, size);
SAME_MEMBER(session_options, folder);
SAME_MEMBER(session_options, profilers);
SAME_MEMBER(session_options, flags);
SAME_MEMBER(session_options, on_message);
SAME_MEMBER(session_options, context);

SAME_VALUE(ASSAY_ABSENT, 0);
SAME_VALUE(ASSAY_UNSIGNED, 1);
SAME_VALUE(ASSAY_SIGNED, 2);
SAME_VALUE(ASSAY_REAL, 3);
SAME_VALUE(ASSAY_TEXT, 4);
SAME_VALUE(ASSAY_BYTES, 5);
SAME_VALUE(ASSAY_BINARY_IS_PIC, 1);
SAME_VALUE(ASSAY_BINARY_HAS_BUILD_ID, 2);
SAME_VALUE(ASSAY_BINARY_HAS_DEBUG_LINK, 4);
SAME_VALUE(ASSAY_SESSION_FORCE, 1);
SAME_VALUE(ASSAY_SESSION_KEEP_GOING, 2);
SAME_VALUE(ASSAY_SESSION_PHASES_ONLY, 4);

/* A declaration that differs from the header's is an error. */
// NOLINTBEGIN(readability-redundant-declaration, readability-named-parameter)
struct assay_error *assay_ctf_create(const char *, const struct assay_ctf_options *,
                                     struct assay_ctf_trace **);
struct assay_error *assay_ctf_close(struct assay_ctf_trace *);
struct assay_error *assay_ctf_set_env(struct assay_ctf_trace *, const char *, struct assay_value);
const struct assay_ctf_type *assay_ctf_unsigned(struct assay_ctf_trace *, unsigned);
const struct assay_ctf_type *assay_ctf_signed(struct assay_ctf_trace *, unsigned);
const struct assay_ctf_type *assay_ctf_real(struct assay_ctf_trace *, unsigned);
const struct assay_ctf_type *assay_ctf_string(struct assay_ctf_trace *);
const struct assay_ctf_type *assay_ctf_in_base(struct assay_ctf_trace *,
                                               const struct assay_ctf_type *, unsigned);
const struct assay_ctf_type *assay_ctf_aligned(struct assay_ctf_trace *,
                                               const struct assay_ctf_type *, unsigned);
const struct assay_ctf_type *assay_ctf_enum(struct assay_ctf_trace *, const struct assay_ctf_type *,
                                            const struct assay_ctf_label *, size_t);
const struct assay_ctf_type *assay_ctf_array(struct assay_ctf_trace *,
                                             const struct assay_ctf_type *, uint64_t);
const struct assay_ctf_type *assay_ctf_sequence(struct assay_ctf_trace *,
                                                const struct assay_ctf_type *, const char *);
const struct assay_ctf_type *assay_ctf_struct(struct assay_ctf_trace *,
                                              const struct assay_ctf_field *, size_t);
const struct assay_ctf_type *assay_ctf_variant(struct assay_ctf_trace *, const char *,
                                               const struct assay_ctf_field *, size_t);
struct assay_error *assay_ctf_add_channel(struct assay_ctf_trace *,
                                          const struct assay_ctf_channel_options *,
                                          struct assay_ctf_channel **);
struct assay_error *assay_ctf_add_event_class(struct assay_ctf_channel *, const char *,
                                              const struct assay_ctf_field *, size_t,
                                              const struct assay_ctf_event_class **);
struct assay_error *assay_ctf_add_stream(struct assay_ctf_channel *, uint32_t,
                                         const struct assay_value *, size_t,
                                         struct assay_ctf_stream **);
struct assay_error *assay_ctf_set_packet_context(struct assay_ctf_stream *,
                                                 const struct assay_value *, size_t);
struct assay_error *assay_ctf_append(struct assay_ctf_stream *,
                                     const struct assay_ctf_event_class *, uint64_t,
                                     const struct assay_value *, size_t);
struct assay_error *assay_ctf_discard(struct assay_ctf_stream *, uint64_t, uint64_t);
struct assay_error *assay_ctf_flush(struct assay_ctf_stream *);
struct assay_error *assay_debuginfo_create(const char *, const struct assay_debuginfo_options *,
                                           struct assay_debuginfo **);
struct assay_error *assay_debuginfo_close(struct assay_debuginfo *);
struct assay_error *assay_debuginfo_start(struct assay_debuginfo *, uint64_t, uint32_t, int32_t);
struct assay_error *assay_debuginfo_bin_info(struct assay_debuginfo *, uint64_t, uint32_t, int32_t,
                                             uint64_t, uint64_t, const char *, unsigned);
struct assay_error *assay_debuginfo_build_id(struct assay_debuginfo *, uint64_t, uint32_t, int32_t,
                                             uint64_t, const void *, size_t);
struct assay_error *assay_debuginfo_debug_link(struct assay_debuginfo *, uint64_t, uint32_t,
                                               int32_t, uint64_t, uint32_t, const char *);
struct assay_error *assay_debuginfo_end(struct assay_debuginfo *, uint64_t, uint32_t, int32_t);
struct assay_error *assay_debuginfo_load(struct assay_debuginfo *, uint64_t, uint32_t, int32_t,
                                         uint64_t, uint64_t, const char *, unsigned);
struct assay_error *assay_debuginfo_unload(struct assay_debuginfo *, uint64_t, uint32_t, int32_t,
                                           uint64_t);
struct assay_error *assay_debuginfo_dummy_event(struct assay_debuginfo *, uint64_t, uint32_t,
                                                int32_t, uint64_t);
const char *assay_error_message(const struct assay_error *);
const char *assay_error_remedy(const struct assay_error *);
void assay_error_free(struct assay_error *);
struct assay_error *assay_reader_open(const char *, const struct assay_reader_options *,
                                      struct assay_reader **);
void assay_reader_close(struct assay_reader *);
struct assay_error *assay_reader_next(struct assay_reader *, const struct assay_event **);
bool assay_reader_is_complete(const struct assay_reader *);
uint64_t assay_reader_lost(const struct assay_reader *);
const char *assay_event_name(const struct assay_event *);
int64_t assay_event_time(const struct assay_event *);
int32_t assay_event_pid(const struct assay_event *);
int32_t assay_event_tid(const struct assay_event *);
int32_t assay_event_cpu(const struct assay_event *);
uint64_t assay_event_ip(const struct assay_event *);
uint64_t assay_event_period(const struct assay_event *);
struct assay_value assay_event_field(const struct assay_event *, const char *);
const char *assay_event_field_at(const struct assay_event *, size_t, struct assay_value *);
struct assay_error *assay_session_start(const struct assay_session_options *,
                                        struct assay_session **);
struct assay_error *assay_session_mark(struct assay_session *, const char *);
const char *assay_session_folder(const struct assay_session *);
struct assay_error *assay_session_stop(struct assay_session *);
struct assay_error *assay_mark(const char *);
// NOLINTEND(readability-redundant-declaration, readability-named-parameter)
