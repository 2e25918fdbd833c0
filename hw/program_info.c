/* A reader ignores bytes after the fields that it knows, so that fields can be added. */
#include "hw/program_info.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION = 2 };
enum { WORK_VARIES = 1, MAY_NOT_END = 2, IS_ROUTED = 4 };

static void write_hw(npu_writer *writer, const npu_hw *hw)
{
    npu_put_varint(writer, npu_hw_parameter_count);
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        npu_put_string(writer, npu_hw_parameters[i].key);
        npu_put_double(writer, npu_hw_get(hw, &npu_hw_parameters[i]));
    }
}

static void write_summary(npu_writer *writer, const npu_compile_summary *summary)
{
    npu_put_varint(writer, summary->network_macs);
    npu_put_varint(writer, summary->weight_bytes);
    npu_put_varint(writer, summary->max_ocm_bytes);
    npu_put_varint(writer, summary->max_lrm_bytes);
    npu_put_varint(writer, summary->max_temp_ext_bytes);
    npu_put_varint(writer, summary->min_ocm_bytes);
}

void npu_region_info_write(npu_writer *writer, const npu_region_info *region)
{
    npu_put_string(writer, region->name);
    npu_put_varint(writer, region->node_count);
    for (size_t i = 0; i < region->node_count; i++)
        npu_put_string(writer, region->nodes[i]);
    npu_put_u8(writer, (uint8_t)region->precision);
    npu_put_varint(writer, region->macs);
    npu_put_varint(writer, region->compulsory_bytes);
    npu_put_varint(writer, region->ocm_bytes);
}

void npu_least_work_write(npu_writer *writer, const npu_least_work *least)
{
    npu_put_varint(writer, least->lane_operations);
    npu_put_varint(writer, least->bus_bytes);
    npu_put_varint(writer, least->written_bytes);
}

npu_least_work npu_least_work_read(npu_reader *reader)
{
    npu_least_work least;
    least.lane_operations = npu_get_varint(reader);
    least.bus_bytes = npu_get_varint(reader);
    least.written_bytes = npu_get_varint(reader);
    return least;
}

void npu_program_info_write(npu_writer *writer, const npu_program_info *info)
{
    npu_writer body = {0};
    npu_put_string(&body, info->model_name);
    npu_put_u64(&body, info->model_hash);
    npu_put_u8(&body, (uint8_t)info->precision);
    npu_put_varint(&body, (uint64_t)info->batch_size);
    npu_put_u8(&body, info->steady_state);
    write_hw(&body, &info->hw);
    write_summary(&body, &info->summary);
    npu_put_varint(&body, info->region_count);
    for (size_t i = 0; i < info->region_count; i++) {
        npu_region_info_write(&body, &info->regions[i]);
        npu_put_u8(&body, info->regions[i].decides_timing);
    }
    for (size_t i = 0; i < info->region_count; i++)
        npu_put_u8(&body, (uint8_t)(info->regions[i].work_varies * WORK_VARIES |
                                    info->regions[i].may_not_end * MAY_NOT_END |
                                    info->regions[i].is_routed * IS_ROUTED));
    npu_put_varint(&body, (uint64_t)info->idle_cores);
    for (size_t i = 0; i < info->region_count; i++)
        npu_least_work_write(&body, &info->regions[i].least);

    npu_put_varint(writer, VERSION);
    npu_put_blob(writer, body.data, body.size);
    writer->failed |= body.failed;
    npu_writer_free(&body);
}

/* A parameter that the record lacks is younger than it, and keeps its default. */
static npu_status read_hw(npu_hw *hw, npu_reader *reader, npu_arena *arena, npu_error *err)
{
    *hw = npu_hw_default();
    for (size_t i = 0, count = npu_get_count(reader); i < count; i++) {
        const char *key = npu_get_string(reader, arena);
        double value = npu_get_double(reader);
        if (reader->failed)
            break;
        bool in_order = i < npu_hw_parameter_count && !strcmp(key, npu_hw_parameters[i].key);
        const npu_hw_parameter *parameter = in_order ? &npu_hw_parameters[i] : npu_hw_find(key);
        if (!parameter)
            return npu_fail(err, NPU_ERR_UNSUPPORTED,
                            "its hardware has the unknown parameter '%.64s'; a newer gpnpu may "
                            "read it",
                            key);
        if (npu_hw_set(hw, parameter, value, err) != NPU_OK)
            return npu_error_context(err, "its hardware is impossible");
    }
    return npu_hw_validate(hw, err);
}

static void read_summary(npu_compile_summary *summary, npu_reader *reader)
{
    summary->network_macs = npu_get_varint(reader);
    summary->weight_bytes = npu_get_varint(reader);
    summary->max_ocm_bytes = npu_get_varint(reader);
    summary->max_lrm_bytes = npu_get_varint(reader);
    summary->max_temp_ext_bytes = npu_get_varint(reader);
    summary->min_ocm_bytes = npu_get_varint(reader);
}

static npu_dtype read_precision(npu_reader *reader)
{
    npu_dtype type = (npu_dtype)npu_get_u8(reader);
    if (type != NPU_NO_TYPE && !npu_dtype_bytes(type))
        npu_reader_fail(reader);
    return type;
}

void npu_region_info_read(npu_region_info *region, npu_reader *reader, npu_arena *arena)
{
    region->name = npu_get_string(reader, arena);
    const char **nodes = npu_get_array(reader, &region->node_count, sizeof *nodes, arena);
    for (size_t i = 0; i < region->node_count && !reader->failed; i++)
        nodes[i] = npu_get_string(reader, arena);
    region->nodes = nodes;
    region->precision = read_precision(reader);
    region->macs = npu_get_varint(reader);
    region->compulsory_bytes = npu_get_varint(reader);
    region->ocm_bytes = npu_get_varint(reader);
}

/* Version 1 ends before it. */
static void read_second_part(npu_program_info *info, npu_region_info *regions, npu_reader *body)
{
    for (size_t i = 0; i < info->region_count && !body->failed; i++) {
        uint8_t flags = npu_get_u8(body);
        regions[i].work_varies = flags & WORK_VARIES;
        regions[i].may_not_end = flags & MAY_NOT_END;
        regions[i].is_routed = flags & IS_ROUTED;
    }
    info->idle_cores = (int64_t)npu_get_bounded(body, (uint64_t)info->hw.structure.num_cores - 1);
    for (size_t i = 0; i < info->region_count && !body->failed; i++)
        regions[i].least = npu_least_work_read(body);
}

npu_status npu_program_info_read(npu_program_info *info, npu_reader *reader, npu_arena *arena,
                                 npu_error *err)
{
    uint64_t version = npu_get_varint(reader);
    if (version > VERSION)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "its program description has version %" PRIu64
                        ", and this gpnpu reads up to %d; use a newer gpnpu",
                        version, VERSION);
    npu_reader body = npu_get_blob(reader);
    *info = (npu_program_info){.model_name = npu_get_string(&body, arena)};
    info->model_hash = npu_get_u64(&body);
    info->precision = read_precision(&body);
    info->batch_size = (int64_t)npu_get_bounded(&body, INT64_MAX);
    info->steady_state = npu_get_u8(&body);
    NPU_TRY(read_hw(&info->hw, &body, arena, err));
    read_summary(&info->summary, &body);
    npu_region_info *regions = npu_get_array(&body, &info->region_count, sizeof *regions, arena);
    for (size_t i = 0; i < info->region_count && !body.failed; i++) {
        npu_region_info_read(&regions[i], &body, arena);
        regions[i].decides_timing = npu_get_u8(&body);
    }
    if (version > 1)
        read_second_part(info, regions, &body);
    static const npu_region_info only_default = {.name = "default"};
    info->regions = info->region_count ? regions : &only_default;
    info->region_count += !info->region_count;

    if (body.out_of_memory)
        return npu_fail_memory(err);
    if (body.failed || !version)
        return npu_fail(err, NPU_ERR_INVALID, "its program description is damaged");
    return NPU_OK;
}
