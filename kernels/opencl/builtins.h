/* OpenCL C 1.2's built-in functions. BUILTIN_sin defines every overload of sin, and FAMILY_vload
 * those of a name such as vload4. The toolchain expands just the ones that a program calls, and
 * links them into it before it is optimized. */
#include <opencl-c-base.h>

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

#include "overloads.h"

#include "pe_instructions.h"
#include "elementary.h"
#include "trigonometric.h"
#include "special.h"

#include "math_functions.h"
#include "integer.h"
#include "geometric.h"
#include "relational.h"
#include "convert.h"
#include "memory.h"
#include "work_item.h"
