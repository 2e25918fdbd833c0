/* The registers of RISC-V's calling convention, and the numbers of Linux, that the machine knows.
 */
#ifndef NPU_SIM_CORE_ABI_H
#define NPU_SIM_CORE_ABI_H

enum { NPU_RA = 1, NPU_SP = 2, NPU_T0 = 5, NPU_A0 = 10, NPU_A1, NPU_A2, NPU_A7 = 17 };

enum { NPU_LINUX_WRITE = 64, NPU_LINUX_EXIT = 93, NPU_LINUX_EXIT_GROUP = 94, NPU_LINUX_EBADF = 9 };

enum { NPU_STANDARD_OUTPUT = 1, NPU_STANDARD_ERROR = 2 };

#endif
