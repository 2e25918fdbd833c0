/* Where a launch puts what it adds to a linked program. */
#ifndef NPU_TOOLCHAIN_LAUNCH_ADDRESSES_H
#define NPU_TOOLCHAIN_LAUNCH_ADDRESSES_H

#define NPU_STARTER_BASE 0x3e000000u
#define NPU_LAUNCH_DESCRIPTOR_BASE 0x3e100000u
#define NPU_ARGUMENT_BASE 0x3e200000u
/* Each buffer is a gap from the last, so that a stray index faults. */
#define NPU_BUFFER_BASE 0x40000000u

#endif
