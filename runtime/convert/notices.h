/* Telling the user where a conversion gives less than was asked for. */
#ifndef NPU_RUNTIME_CONVERT_NOTICES_H
#define NPU_RUNTIME_CONVERT_NOTICES_H

#include "compiler/convert/conversion.h"

void npu_note_conversion(npu_scope *scope, const npu_conversion *plan, npu_string_list *notices);

#endif
