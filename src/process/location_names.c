#include "process/location_names.h"

#include "symbols/demangle.h"

void write_stand_in_name(struct out *out, const char *object_name)
{
    out_format(out, *object_name == '[' ? "%s" : "[%s]", object_name);
}

void location_write_function(struct out *out, struct location location)
{
    const struct symbol *symbol =
        location.object ? object_symbol(location.object, location.offset) : NULL;
    if (symbol)
        demangle(out, symbol->name);
    else
        write_stand_in_name(out, location_object_name(location));
}
