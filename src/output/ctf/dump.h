/* A whole trace as lines, printed by several threads. */
#pragma once

#include "output/ctf/printer.h"

/* `wanted` is by class. */
MUST_CHECK struct error *ctf_dump(struct source *source, const struct ctf_print_setup *setup,
                                  struct time_window window, const bool *wanted, struct out *out);
