#include "compiler/graph/named_shape.h"

#include <inttypes.h>

#include "base/elements.h"
#include "base/text.h"

const char *npu_named_shape_text(npu_scope *scope, const npu_shape *shape, const char *const *names)
{
    npu_text text = {.scope = scope};
    bool has_name = false;
    for (int d = 0; names && d < shape->rank; d++) {
        npu_text_put(&text, d ? ", " : "");
        if (shape->dims[d] >= 0)
            npu_text_printf(&text, "%" PRId64, shape->dims[d]);
        else
            npu_text_put(&text, names[d] ? names[d] : "?");
        has_name |= shape->dims[d] < 0 && names[d];
    }
    return has_name ? npu_format(scope, "[%s]", text.data)
                    : npu_format(scope, "%s", npu_shape_text(shape).text);
}
