/* A call that can fail returns NULL, or an error that you then own. */
#ifndef ASSAY_ERROR_H
#define ASSAY_ERROR_H

#define ASSAY_API __attribute__((visibility("default")))
#define ASSAY_MUST_CHECK __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

struct assay_error;

/*
 * One line that names the file, the place and the cause. It may quote bytes from a recording, so
 * escape it before it reaches a terminal. It lasts as long as the error.
 */
ASSAY_API const char *assay_error_message(const struct assay_error *error);

/* What the user can do about it, or NULL. It lasts as long as the error. */
ASSAY_API const char *assay_error_remedy(const struct assay_error *error);

/* NULL is ignored. */
ASSAY_API void assay_error_free(struct assay_error *error);

#ifdef __cplusplus
}
#endif

#endif
