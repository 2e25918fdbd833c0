// The bytes of external memory.
#ifndef NPU_RTL_BENCH_CONTENTS_H
#define NPU_RTL_BENCH_CONTENTS_H

#include <algorithm>
#include <cstring>

#include "job.h"

class Contents
{
  public:
    explicit Contents(npu_bench_job *job)
        : file(reinterpret_cast<uint8_t *>(job)), first(npu_bench_segments(job)),
          end(first + job->segment_count)
    {
    }

    // Bytes that the program lacks are zeros, since whole lines are read, and read ahead.
    void read(void *to, uint64_t address, uint64_t size) const
    {
        std::memset(to, 0, size);
        for (auto *each = reaching(address); each < end && each->address < address + size; each++) {
            uint64_t low = std::max(address, each->address);
            uint64_t high = std::min(address + size, each->address + each->size);
            std::memcpy(static_cast<uint8_t *>(to) + (low - address), at(*each, low), high - low);
        }
    }

    // False unless one writable segment holds them all.
    bool write(const void *from, uint64_t address, uint64_t size)
    {
        auto *segment = reaching(address);
        if (segment == end || !segment->is_writable || address < segment->address ||
            address + size > segment->address + segment->size)
            return false;
        std::memcpy(at(*segment, address), from, size);
        return true;
    }

  private:
    // The first segment that ends after the address.
    const npu_bench_segment *reaching(uint64_t address) const
    {
        return std::partition_point(first, end, [address](const npu_bench_segment &each) {
            return each.address + each.size <= address;
        });
    }

    uint8_t *at(const npu_bench_segment &segment, uint64_t address) const
    {
        return file + segment.offset + (address - segment.address);
    }

    uint8_t *file;
    const npu_bench_segment *first, *end;
};

#endif
