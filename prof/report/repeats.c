#include "prof/report/repeats.h"

#include <inttypes.h>
#include <string.h>

#include "base/names.h"

enum { FEW_REGIONS = 50, FEW_PORTS = 8 };

/* A region's number is a layer's if more of a path follows: MatMul_1 is not another MatMul. */
static const char *starred(npu_scope *scope, const char *name, bool every_number)
{
    npu_text kind = {.scope = scope};
    for (const char *next = npu_or_empty(name); *next;) {
        size_t digits = strspn(next, "0123456789");
        size_t length = digits ? digits : strcspn(next, "0123456789");
        if (digits && (every_number || next[digits] == '.' || next[digits] == '/'))
            npu_text_put(&kind, "*");
        else
            npu_text_append(&kind, next, length);
        next += length;
    }
    return npu_text_string(&kind);
}

/* The place of a key among those seen so far, which is `count` for a new one. */
static size_t place_of(npu_scope *scope, npu_names *seen, const char *key, size_t count)
{
    void **place = npu_names_place(scope, seen, key);
    if (!*place)
        *place = npu_copy(scope, &count, 1, sizeof count);
    return *(size_t *)*place;
}

static void add_region(npu_region_record *sum, const npu_region_record *region)
{
    uint64_t cycles = sum->cycles + region->cycles;
    if (cycles)
        sum->precision_utilization = (sum->precision_utilization * (double)sum->cycles +
                                      region->precision_utilization * (double)region->cycles) /
                                     (double)cycles;
    sum->cycles = cycles;
    sum->macs += region->macs;
    sum->ext_rd_bytes += region->ext_rd_bytes;
    sum->ext_wr_bytes += region->ext_wr_bytes;
    sum->prefetched_bytes += region->prefetched_bytes;
    int most = 0;
    for (int cause = 0; cause < NPU_CAUSES; cause++) {
        sum->breakdown.cycles[cause] += region->breakdown.cycles[cause];
        most = sum->breakdown.cycles[cause] > sum->breakdown.cycles[most] ? cause : most;
    }
    if (cycles)
        sum->roofline.limited_by = npu_cause_key(most);
    sum->bound.cycles += region->bound.cycles;
}

npu_region_kinds npu_group_regions(npu_scope *scope, const npu_record *record)
{
    npu_region_kinds kinds = {0};
    npu_names seen = {0};
    if (record->region_count <= FEW_REGIONS * (size_t)record->hw.structure.num_cores)
        return kinds;
    uint64_t *highest_bound = NPU_NEW(scope, uint64_t, record->region_count);
    for (size_t i = 0; i < record->region_count; i++) {
        const npu_region_record *region = &record->regions[i];
        const char *name = starred(scope, region->name, false);
        size_t place = place_of(
            scope, &seen, npu_format(scope, "%" PRIu64 " %s", region->core, name), kinds.count);
        if (place >= kinds.count) {
            NPU_PUSH(scope, &kinds, (npu_region_kind){*region, 0});
        } else {
            add_region(&kinds.items[place].sum, region);
            kinds.items[place].sum.name = name;
        }
        kinds.items[place].count++;
        if (region->bound.cycles > highest_bound[place]) {
            highest_bound[place] = region->bound.cycles;
            kinds.items[place].sum.bound.by = region->bound.by;
        }
    }
    return 2 * kinds.count <= record->region_count ? kinds : (npu_region_kinds){0};
}

npu_port_kinds npu_group_ports(npu_scope *scope, const npu_record *record)
{
    npu_port_kinds kinds = {0};
    npu_names seen = {0};
    for (size_t i = 0; i < record->port_count; i++) {
        const npu_port_record *port = &record->ports[i];
        const char *name = starred(scope, port->name, true);
        const char *key = npu_format(scope, "%d %s %s %s", port->is_output,
                                     npu_or_empty(port->type), npu_or_empty(port->shape), name);
        size_t place =
            record->port_count > FEW_PORTS ? place_of(scope, &seen, key, kinds.count) : i;
        if (place >= kinds.count) {
            NPU_PUSH(scope, &kinds, (npu_port_kind){*port, 1});
            continue;
        }
        npu_port_kind *kind = &kinds.items[place];
        kind->count++;
        kind->port.name = name;
        if (strcmp(npu_or_empty(kind->port.note), npu_or_empty(port->note)) != 0)
            kind->port.note = NULL;
    }
    return kinds;
}
