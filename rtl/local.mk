# The core in SystemVerilog, and its test bench. The library embeds them, and Verilator builds them
# when --rtl first needs them.
RTL_FILES = `cd $(srcdir) && find rtl -name '*.sv' -o -name '*.f' -o -name '*.vlt' -o -path 'rtl/bench/*' | \
	grep -vx rtl/isa.sv | LC_ALL=C sort` rtl/isa.sv

EXTRA_DIST += rtl/address rtl/arithmetic rtl/array rtl/bench rtl/common rtl/control rtl/descriptor
EXTRA_DIST += rtl/macros rtl/transfer rtl/gpnpu_core.sv rtl/hw.sv rtl/types.sv rtl/isa.awk
EXTRA_DIST += rtl/sources.f rtl/verilator.f rtl/verilator.vlt
CLEANFILES += rtl/isa.sv rtl/rtl_files.c
nodist_libnpu_la_SOURCES += rtl/rtl_files.c
rtl/isa.sv: isa/insns.def $(srcdir)/rtl/*.*
	$(AM_V_GEN)$(MKDIR_P) rtl && \
		$(AWK) -f $(srcdir)/rtl/isa.awk $(srcdir)/isa/insns.def >$@.tmp && mv $@.tmp $@

rtl/rtl_files.c: kernels/embed.sh rtl/isa.sv $(srcdir)/rtl/*/*
	$(AM_V_GEN)$(SHELL) $(srcdir)/kernels/embed.sh npu_rtl_files $(srcdir) $(RTL_FILES) >$@.tmp && \
		mv $@.tmp $@
