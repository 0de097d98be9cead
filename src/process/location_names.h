/* What a place in the code is called in reports. */
#pragma once

#include "base/out.h"
#include "process/view.h"

static inline const char *location_object_name(struct location location)
{
    return location.object ? location.object->name : "[unknown]";
}

/* Code with no symbol, or no source file, is named after its object: [libc.so.6]. */
void write_stand_in_name(struct out *out, const char *object_name);

/* Demangled, or else the stand-in. */
void location_write_function(struct out *out, struct location location);
