/* One CTF event as one line: what babeltrace2 prints, or JSON. */
#pragma once

#include "ctf/decode/record.h"
#include "output/ctf/setup.h"
#include "output/ctf/times.h"

/* One for each thread. */
struct ctf_printer;

MUST_CHECK struct error *ctf_printer_create(const struct ctf_print_setup *setup,
                                            struct ctf_printer **printer);
void ctf_printer_destroy(struct ctf_printer *printer);

/* `previous` is the time of the line before, and becomes this line's. */
MUST_CHECK struct error *ctf_printer_write(struct ctf_printer *printer,
                                           const struct ctf_record *record,
                                           struct previous_time *previous, struct out *out);

/* The same for several, into a piece of parallel_write(). */
MUST_CHECK struct error *ctf_printer_write_piece(struct ctf_printer *printer,
                                                 const struct ctf_record *records, size_t count,
                                                 struct previous_time previous, struct out *piece);

/* What `previous` would be once the records had been printed. */
struct previous_time ctf_time_after(const struct ctf_print_setup *setup,
                                    const struct ctf_record *records, size_t count,
                                    struct previous_time previous);
