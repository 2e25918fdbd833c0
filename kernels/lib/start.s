# The loader leaves argc at sp and argv after it, as Linux does. A file of kernels has no main.
    .section .text._start, "ax"
    .globl _start
    .weak main, __init_array_start, __init_array_end
    .type _start, @function
_start:
    lui s0, %hi(__init_array_start)
    addi s0, s0, %lo(__init_array_start)
    lui s1, %hi(__init_array_end)
    addi s1, s1, %lo(__init_array_end)
1:  beq s0, s1, 2f
    lw t0, 0(s0)
    addi s0, s0, 4
    jalr t0
    j 1b
2:  lw a0, 0(sp)
    addi a1, sp, 4
    lui t0, %hi(main)
    jalr %lo(main)(t0)
    li a7, 93
    ecall
    .size _start, . - _start
