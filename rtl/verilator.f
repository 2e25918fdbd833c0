// Verilator's options.
verilator.vlt
--x-assign fast --x-initial fast --noassert
-fno-dfg
-fno-case
--unroll-count 256 --unroll-stmts 400
