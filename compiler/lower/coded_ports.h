/* Float ports that the device holds as codes, in a graph that asks for that. No output changes. */
#ifndef NPU_COMPILER_LOWER_CODED_PORTS_H
#define NPU_COMPILER_LOWER_CODED_PORTS_H

#include "compiler/lower/codes.h"

/* If all that reads the input quantizes it alike, sets the port's coding and gives the codes' type.
 * Otherwise NPU_NO_TYPE. */
npu_dtype npu_code_input(npu_lowering *l, npu_ir_port *port, const npu_edge *input);

/* If the value is dequantized, sets the port's coding and gives its codes. Otherwise the value. */
const npu_value *npu_code_output(npu_lowering *l, npu_ir_port *port, const npu_value *value);

/* Names the float ports that have no coding. */
void npu_notice_float_ports(npu_lowering *l);

#endif
