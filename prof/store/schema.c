/* The store's schema, as the steps that build it. To change it, add a step, and bring `fresh` up to
 * it: a new column goes at the end of its table, of its view, and of its list in columns.c. */
#include "prof/store/database.h"

// clang-format off
#define RUN_COLUMNS \
    "id, name, model, tag, precision, batch_size, product, array_size, macs_per_pe, num_cores, " \
    "ocm_bytes, lrm_bytes, ext_rd_bw_gbps, ext_wr_bw_gbps, ext_latency_ns, clock_freq_ghz, " \
    "process_node, dram, cycles, instructions, latency_ms, fps, energy_mj, power_mw, " \
    "chip_power_mw, fps_per_watt, ext_rd_bytes, ext_wr_bytes, ext_rd_gbps, ext_wr_gbps, " \
    "mac_utilization, area_mm2, precision_utilization, peak_power_mw, supply_volts, " \
    "network_macs, weight_bytes, max_ocm_bytes, max_lrm_bytes, max_temp_ext_bytes, " \
    "min_ocm_bytes, mac, alu, scalar, data_array, data_ocm, data_external, sync, stall, " \
    "roofline_bound, roofline_cycles, roofline_distance, limited_by, energy_mac_mj, " \
    "energy_alu_mj, energy_registers_mj, energy_lrm_mj, energy_links_mj, energy_ocm_mj, " \
    "energy_control_mj, energy_external_mj, energy_clock_mj, energy_leakage_mj, area_mac_mm2, " \
    "area_alu_mm2, area_registers_mm2, area_lrm_mm2, area_links_mm2, area_ocm_mm2, " \
    "area_control_mm2, target_fps, duty_cycle, duty_power_mw, process_nm, voltage, " \
    "temperature_c, ext_requests_in_flight, pipeline_stages, branch_penalty, load_latency, " \
    "ocm_latency, multiply_latency, divide_latency, float_latency, pe_divide_cycles, " \
    "pe_special_cycles, timing_only, prefetch, steady_state, random_weights, as_compiled, seed, " \
    "power_coefficients, replanned, notices, model_path, model_hash, version, created, " \
    "point_key, ext_requests_per_turn, icache_bytes, icache_prefetch_lines, ext_bw_gbps, " \
    "ext_background_bw_gbps, dram_channels, dram_device"

/* It lacks the closing bracket. */
#define RUN_TABLE_1 \
    "CREATE TABLE run_data (id INTEGER PRIMARY KEY AUTOINCREMENT, error TEXT, name TEXT, " \
    "model TEXT, tag TEXT, precision TEXT, batch_size INT, product TEXT, array_size INT, " \
    "macs_per_pe INT, num_cores INT, ocm_bytes INT, lrm_bytes INT, ext_rd_bw_gbps REAL, " \
    "ext_wr_bw_gbps REAL, ext_latency_ns REAL, clock_freq_ghz REAL, process_node TEXT, " \
    "dram TEXT, cycles INT, instructions INT, latency_ms REAL, fps REAL, energy_mj REAL, " \
    "power_mw REAL, chip_power_mw REAL, fps_per_watt REAL, ext_rd_bytes INT, ext_wr_bytes INT, " \
    "ext_rd_gbps REAL, ext_wr_gbps REAL, mac_utilization REAL, area_mm2 REAL, " \
    "precision_utilization REAL, peak_power_mw REAL, supply_volts REAL, network_macs INT, " \
    "weight_bytes INT, max_ocm_bytes INT, max_lrm_bytes INT, max_temp_ext_bytes INT, " \
    "min_ocm_bytes INT, mac INT, alu INT, scalar INT, data_array INT, data_ocm INT, " \
    "data_external INT, sync INT, stall INT, roofline_bound TEXT, roofline_cycles INT, " \
    "roofline_distance REAL, limited_by TEXT, energy_mac_mj REAL, energy_alu_mj REAL, " \
    "energy_registers_mj REAL, energy_lrm_mj REAL, energy_links_mj REAL, energy_ocm_mj REAL, " \
    "energy_control_mj REAL, energy_external_mj REAL, energy_clock_mj REAL, " \
    "energy_leakage_mj REAL, area_mac_mm2 REAL, area_alu_mm2 REAL, area_registers_mm2 REAL, " \
    "area_lrm_mm2 REAL, area_links_mm2 REAL, area_ocm_mm2 REAL, area_control_mm2 REAL, " \
    "target_fps REAL, duty_cycle REAL, duty_power_mw REAL, process_nm INT, voltage REAL, " \
    "temperature_c REAL, ext_requests_in_flight INT, pipeline_stages INT, branch_penalty INT, " \
    "load_latency INT, ocm_latency INT, multiply_latency INT, divide_latency INT, " \
    "float_latency INT, pe_divide_cycles INT, pe_special_cycles INT, timing_only INT, " \
    "prefetch INT, steady_state INT, random_weights INT, as_compiled INT, seed INT, " \
    "power_coefficients TEXT, replanned INT, notices TEXT, model_path TEXT, model_hash TEXT, " \
    "version TEXT, created TEXT, point_key TEXT, ext_requests_per_turn INT, icache_bytes INT, " \
    "icache_prefetch_lines INT, ext_bw_gbps REAL, ext_background_bw_gbps REAL, " \
    "dram_channels INT, dram_device TEXT"

#define OTHERS_1(LATER_REGION_COLUMNS) \
    "CREATE INDEX run_by_point ON run_data (point_key);" \
    \
    "CREATE TABLE region_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "region INT, name TEXT, core INT, nodes TEXT, precision TEXT, cycles INT, instructions INT, " \
    "macs INT, ext_rd_bytes INT, ext_wr_bytes INT, compulsory_bytes INT, ocm_bytes INT, " \
    "energy_mj REAL, mac_utilization REAL, precision_utilization REAL, mac INT, alu INT, " \
    "scalar INT, data_array INT, data_ocm INT, data_external INT, sync INT, stall INT, " \
    "roofline_bound TEXT, roofline_cycles INT, roofline_distance REAL, limited_by TEXT, " \
    "energy_mac_mj REAL, energy_alu_mj REAL, energy_registers_mj REAL, energy_lrm_mj REAL, " \
    "energy_links_mj REAL, energy_ocm_mj REAL, energy_control_mj REAL, energy_external_mj REAL, " \
    "energy_clock_mj REAL, energy_leakage_mj REAL, prefetched_bytes INT" \
    LATER_REGION_COLUMNS ");" \
    \
    "CREATE INDEX region_by_run ON region_data (run_id);" \
    \
    "CREATE TABLE port_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "is_output INT, name TEXT, type TEXT, shape TEXT, note TEXT);" \
    \
    "CREATE INDEX port_by_run ON port_data (run_id);" \
    \
    "CREATE TABLE timeline_data (run_id INTEGER PRIMARY KEY REFERENCES run_data ON DELETE " \
    "CASCADE, bytes BLOB NOT NULL);" \
    \
    "CREATE VIEW regions AS SELECT * FROM region_data;" \
    \
    "CREATE VIEW failed_points AS SELECT id, name, model, tag, created, point_key, error FROM " \
    "run_data WHERE error IS NOT NULL;" \
    \
    "CREATE TABLE line_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "function TEXT, file TEXT, line INT, cycles INT, instructions INT, active_items INT, " \
    "masked_items INT, conflict_cycles INT, requests INT, excess_requests INT);" \
    \
    "CREATE INDEX line_by_run ON line_data (run_id);" \
    \
    "CREATE VIEW source_lines AS SELECT * FROM line_data;"

#define OTHERS_2 \
    "CREATE VIEW runs AS SELECT " RUN_COLUMNS ", beyond_voltage_curve, prompt_tokens, new_tokens, " \
    "ttft_ms, tokens_per_s, energy_per_token_mj, kv_bytes, system_area_mm2, ext_efficiency, " \
    "driver_time_ns, dispatch_time_ns, power_gating, wake_time_ns, pe_alu_cycles, " \
    "load, missed_deadlines, deadline_use, variant, idle_cores, bound_by, bound_cycles, " \
    "bound_mac, bound_lanes, bound_ocm_bus, bound_external " \
    "FROM run_data WHERE error IS NULL;" \
    \
    "CREATE TABLE entry_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "name TEXT, model_path TEXT, precision TEXT, cores TEXT, rate REAL, deadline_ms REAL, " \
    "latency_ms REAL, mean_run_ms REAL, worst_response_ms REAL, missed_share REAL, load REAL, " \
    "energy_mj REAL, power_mw REAL, reload_bytes INT);" \
    \
    "CREATE INDEX entry_by_run ON entry_data (run_id);" \
    \
    "CREATE VIEW workload_models AS SELECT * FROM entry_data;" \
    \
    "CREATE TABLE step_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "context INT, cycles INT, ext_rd_bytes INT, ext_wr_bytes INT, energy_mj REAL, " \
    "roofline_cycles INT, simulated INT);" \
    \
    "CREATE INDEX step_by_run ON step_data (run_id);" \
    \
    "CREATE VIEW steps AS SELECT * FROM step_data;" \
    \
    "CREATE TABLE token_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "sequence INT, token INT);" \
    \
    "CREATE INDEX token_by_run ON token_data (run_id);" \
    \
    "CREATE VIEW tokens AS SELECT * FROM token_data;" \
    \
    "CREATE TABLE option_data (run_id INTEGER NOT NULL REFERENCES run_data ON DELETE CASCADE, " \
    "key TEXT NOT NULL, input TEXT, value TEXT);" \
    \
    "CREATE INDEX option_by_run ON option_data (run_id);" \
    \
    "CREATE VIEW run_options AS SELECT * FROM option_data;" \
    \
    /* `newest_id` was the store's when the sweep ended. A reused point is older than its sweep. */ \
    "CREATE TABLE latest_sweep (run_id INTEGER PRIMARY KEY, newest_id INT);"

#define BOUND_COLUMNS(X) \
    X("bound_by TEXT") X("bound_cycles INT") X("bound_mac INT") X("bound_lanes INT") \
    X("bound_ocm_bus INT") X("bound_external INT")
#define ADDED_COLUMNS_2(X) \
    X("beyond_voltage_curve INT DEFAULT 0") X("prompt_tokens INT") X("new_tokens INT") \
    X("ttft_ms REAL") X("tokens_per_s REAL") X("energy_per_token_mj REAL") X("kv_bytes INT") \
    X("system_area_mm2 REAL") X("ext_efficiency REAL DEFAULT 1") X("driver_time_ns REAL DEFAULT 0") \
    X("dispatch_time_ns REAL DEFAULT 0") X("power_gating INT DEFAULT 0") \
    X("wake_time_ns REAL DEFAULT 10000") X("pe_alu_cycles INT DEFAULT 1") \
    X("load REAL") X("missed_deadlines INT") X("deadline_use REAL") X("variant TEXT") \
    X("idle_cores INT DEFAULT 0") BOUND_COLUMNS(X)
#define ALTERING(column) "ALTER TABLE run_data ADD COLUMN " column ";"
#define ALTERING_REGIONS(column) "ALTER TABLE region_data ADD COLUMN " column ";"
#define LISTED(column) ", " column

static const char version_1[] =
    RUN_TABLE_1 ");" OTHERS_1("")
    "CREATE VIEW runs AS SELECT " RUN_COLUMNS " FROM run_data WHERE error IS NULL;";

static const char version_2[] =
    ADDED_COLUMNS_2(ALTERING) BOUND_COLUMNS(ALTERING_REGIONS)

    /* Version 1 had the verdict only as a notice, which heeded the run's own coefficients. */
    "UPDATE run_data SET beyond_voltage_curve = 1 WHERE "
    "notices GLOB '*[zV] is beyond the voltage curve of [0-9]*' OR "
    "notices GLOB '* GHz; such a chip may not work\"*';"

    "DROP VIEW runs;"

    OTHERS_2;

static const char fresh[] = RUN_TABLE_1 ADDED_COLUMNS_2(LISTED) ");"
    OTHERS_1(BOUND_COLUMNS(LISTED)) OTHERS_2;
// clang-format on

static const char *const steps[] = {version_1, version_2};

const npu_schema npu_store_schema = {steps, sizeof steps / sizeof *steps, fresh};
