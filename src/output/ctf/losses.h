#pragma once

#include "model/source.h"
#include "output/ctf/settings.h"

/* Says which streams lost events or packets in the window, and when. */
void ctf_warn_of_losses(struct source *source, const struct ctf_dump_settings *settings,
                        struct time_window window, struct notices *notices);
