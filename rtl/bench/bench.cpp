// The core's surroundings: its clock, external memory, and a count of the cycles of each region.
// Usage: bench JOB [WAVEFORM]. What the program prints goes to its own two streams.
#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <memory>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "Vgpnpu_core.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

#include "channel.h"
#include "contents.h"

namespace {

constexpr unsigned RESET_CYCLES = 2;
constexpr uint64_t OCM_WINDOW = 0xe0000000;
// What the memory's interface holds before its requests start.
constexpr size_t WAITING_BURSTS = 4, WAITING_STORES = ARRAY_SIZE / 2 + 2;

class Bench {
public:
    explicit Bench(npu_bench_job *shared)
        : job(*shared), memory(shared), reads(job, job.read_bytes_per_second),
          writes(job, job.write_bytes_per_second)
    {
        loads.most_in_flight = stores.most_in_flight = job.requests_in_flight;
        core.entry = job.entry;
        core.stack_top = job.stack;
        core.constant_begin = job.constant_begin;
        core.constant_end = job.constant_end;
    }

    void run([[maybe_unused]] const char *waveform_path)
    {
        boot();
#if VM_TRACE
        core.trace(&waveform, 99);
        waveform.open(waveform_path);
#endif
        core.start = true;
        while (!core.halted && !has_failed()) {
            npu_bench_region_cycles(&job)[next_region()]++;
            job.cycles = ++cycle;
        }
        job.pc = core.fault ? core.fault_pc : core.pc;
        job.exit_status = core.status;
        core.final();
    }

private:
    void tick()
    {
        for (uint8_t level : {0, 1}) {
            core.clk = level;
            core.eval();
#if VM_TRACE
            if (waveform.isOpen())
                waveform.dump(2 * cycle + level);
#endif
        }
    }

    // The first lines of code come at once.
    void boot()
    {
        core.reset = true;
        for (unsigned i = 0; i < RESET_CYCLES; i++)
            tick();
        core.reset = false;
        while (!core.booted || core.code_request || core.code_fill) {
            core.code_fill = core.code_request;
            core.code_fill_line = core.code_request_line;
            memory.read(core.code_fill_data.data(), core.code_fill_line * LINE_BYTES, LINE_BYTES);
            tick();
        }
    }

    bool has_failed()
    {
        if (core.fault)
            job.ending = core.fault;
        else if (cycle >= job.most_cycles)
            job.ending = NPU_BENCH_TOO_LONG;
        return job.ending != NPU_BENCH_HALTED;
    }

    // Runs a cycle. That in which `region` issues is the first of the new region.
    uint32_t next_region()
    {
        answer_own_data();
        answer_caches();
        answer_loads();
        answer_stores();
        tick();
        if (core.region < job.region_count)
            return core.region;
        job.ending = NPU_BENCH_STRAY_REGION;
        return 0;
    }

    void write(const void *bytes, uint64_t address, uint64_t size)
    {
        if (!memory.write(bytes, address, size))
            job.ending = NPU_BENCH_STRAY_STORE;
    }

    void print(FILE *stream, uint64_t address, uint64_t size)
    {
        if (address >= OCM_WINDOW && size)
            job.ending = NPU_BENCH_PRINT_FROM_OCM;
        for (uint64_t end = address + size; address < end; address++) {
            uint8_t byte;
            memory.read(&byte, address, 1);
            std::fputc(byte, stream);
        }
    }

    void answer_own_data()
    {
        if (core.data_valid && core.data_write)
            write(&core.data_out, core.data_address, core.data_bytes);
        else if (core.data_valid)
            memory.read(&core.data_in, core.data_address, sizeof core.data_in);
        if (core.print_valid)
            print(core.print_file == 1 ? stdout : stderr, core.print_address, core.print_bytes);
        if (core.near_valid)
            memory.read(core.near_data.data(), core.near_line * LINE_BYTES, LINE_BYTES);
    }

    bool fill(Requests &cache, uint32_t &line, void *data)
    {
        if (!cache.has_arrived(cycle))
            return false;
        line = uint32_t(cache.take());
        memory.read(data, line * LINE_BYTES, LINE_BYTES);
        return true;
    }

    void answer_caches()
    {
        core.code_fill = fill(code, core.code_fill_line, core.code_fill_data.data());
        core.descriptor_fill =
            fill(descriptors, core.descriptor_fill_line, core.descriptor_fill_data.data());
        if (core.code_request)
            code.waiting.push_back(core.code_request_line);
        if (core.descriptor_request)
            descriptors.waiting.push_back(core.descriptor_request_line);
        reads.serve(code, cycle);
        reads.serve(descriptors, cycle);
    }

    void answer_loads()
    {
        auto *data = reinterpret_cast<uint8_t *>(core.load_data.data());
        for (core.load_count = 0; core.load_count < core.load_room && loads.has_arrived(cycle);)
            memory.read(data + LINE_BYTES * core.load_count++, loads.take() * LINE_BYTES,
                        LINE_BYTES);

        uint64_t started = lines_asked - loads.waiting.size();
        while (!burst_starts.empty() && burst_starts.front() < started)
            burst_starts.pop_front();
        core.load_ready = burst_starts.size() < WAITING_BURSTS;
        if (core.load_valid && core.load_ready) {
            burst_starts.push_back(lines_asked);
            lines_asked += core.load_lines;
            for (uint64_t i = 0; i < core.load_lines; i++)
                loads.waiting.push_back(core.load_line + i);
        }
        reads.serve(loads, cycle);
    }

    // A store's word says whether it is the last request of its transfer.
    void answer_stores()
    {
        for (core.store_done = 0; stores.has_arrived(cycle);)
            core.store_done += stores.take();
        core.store_ready = stores.waiting.size() < WAITING_STORES;
        if (core.store_valid && core.store_ready) {
            write(core.store_data.data(), core.store_address, core.store_bytes);
            uint64_t end = core.store_address + core.store_bytes;
            end += core.store_ends_burst ? LINE_BYTES - 1 : 0;
            for (uint64_t left = end / LINE_BYTES - core.store_address / LINE_BYTES; left; left--)
                stores.waiting.push_back(left == 1 && core.store_ends_transfer);
        }
        writes.serve(stores, cycle);
    }

    npu_bench_job &job;
    Contents memory;
    Channel reads, writes;
    Requests code, descriptors, loads, stores;
    std::deque<uint64_t> burst_starts; // of those that have not started, counted in lines
    uint64_t lines_asked = 0, cycle = 0;
    Vgpnpu_core core;
#if VM_TRACE
    VerilatedVcdC waveform;
#endif
};

npu_bench_job *map_job(const char *path)
{
    int file = open(path, O_RDWR);
    void *bytes =
        mmap(nullptr, size_t(lseek(file, 0, SEEK_END)), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return bytes == MAP_FAILED ? nullptr : static_cast<npu_bench_job *>(bytes);
}

} // namespace

int main(int count, char **arguments)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM); // a run can take hours, and nobody else would read it
    npu_bench_job *job = count == 2 + VM_TRACE ? map_job(arguments[1]) : nullptr;
    if (!job) {
        std::fputs("expected the file of a job\n", stderr);
        return 2;
    }
    Verilated::traceEverOn(VM_TRACE);
    std::make_unique<Bench>(job)->run(arguments[2]);
    return 0;
}
