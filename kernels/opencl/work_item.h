/* The work-item and synchronization functions. docs/isa.md lists the CSRs. */

#define READ_CSR(number) ({ uint value; __asm__("csrr %0, %1" : "=r"(value) : "i"(number)); value; })
#define BY_DIMENSION(csr, d, otherwise) \
    (d == 0 ? READ_CSR(csr) : d == 1 ? READ_CSR(csr + 1) : d == 2 ? READ_CSR(csr + 2) : otherwise)
#define QUERY(name, csr, otherwise) BUILTIN size_t name(uint d) { return BY_DIMENSION(csr, d, otherwise); }

enum { LOCAL_ID = 0xcc4, LOCAL_SIZE = 0xcd0 };

#define BUILTIN_get_global_id QUERY(get_global_id, 0xcc0, 0)
#define BUILTIN_get_local_id QUERY(get_local_id, LOCAL_ID, 0)
#define BUILTIN_get_group_id QUERY(get_group_id, 0xcc8, 0)
#define BUILTIN_get_global_size QUERY(get_global_size, 0xccc, 1)
#define BUILTIN_get_local_size QUERY(get_local_size, LOCAL_SIZE, 1)
#define BUILTIN_get_num_groups QUERY(get_num_groups, 0xcd4, 1)
#define BUILTIN_get_global_offset QUERY(get_global_offset, 0xcd8, 0)
#define BUILTIN_get_work_dim BUILTIN uint get_work_dim(void) { return READ_CSR(0xcdc); }

HELPER size_t npu_place_in_group(void)
{
    return (READ_CSR(LOCAL_ID + 2) * READ_CSR(LOCAL_SIZE + 1) + READ_CSR(LOCAL_ID + 1)) * READ_CSR(LOCAL_SIZE) +
           READ_CSR(LOCAL_ID);
}

HELPER size_t npu_group_items(void)
{
    return READ_CSR(LOCAL_SIZE) * READ_CSR(LOCAL_SIZE + 1) * READ_CSR(LOCAL_SIZE + 2);
}

/* Local memory is always in order, so only the compiler needs telling. */
HELPER __attribute__((always_inline)) void npu_fence(cl_mem_fence_flags flags)
{
    if (flags & CLK_GLOBAL_MEM_FENCE)
        __asm__ volatile("fence" ::: "memory");
    __asm__ volatile("" ::: "memory");
}

HELPER __attribute__((always_inline)) void npu_barrier(cl_mem_fence_flags flags)
{
    npu_fence(flags);
    __asm__ volatile("barrier" ::: "memory");
}

#define SYNCHRONIZING(name, helper) BUILTIN void name(cl_mem_fence_flags flags) { helper(flags); }
#define BUILTIN_barrier SYNCHRONIZING(barrier, npu_barrier)
#define BUILTIN_mem_fence SYNCHRONIZING(mem_fence, npu_fence)
#define BUILTIN_read_mem_fence SYNCHRONIZING(read_mem_fence, npu_fence)
#define BUILTIN_write_mem_fence SYNCHRONIZING(write_mem_fence, npu_fence)
