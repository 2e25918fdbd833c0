#include "compiler/passes/decoder.h"

#include "compiler/graph/order.h"
#include "compiler/passes/decoder_ports.h"
#include "compiler/passes/inline.h"

npu_decoder npu_describe_decoder(npu_scope *scope, const npu_graph *source)
{
    npu_compilation c = {scope, .source = source};
    npu_inline_functions(&c);
    npu_graph_order(c.graph);
    npu_decoder_ports ports = npu_find_decoder_ports(c.graph);
    return (npu_decoder){ports.vocabulary, ports.positions, ports.end_tokens};
}
