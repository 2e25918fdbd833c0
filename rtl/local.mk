# The core in SystemVerilog, and its test bench. The library embeds them, and Verilator builds them
# when --rtl first needs them.
RTL_FILES = `cd $(srcdir) && find rtl -name '*.sv' -o -name '*.f' -o -path 'rtl/bench/*' | \
	grep -vx rtl/isa.sv | LC_ALL=C sort` rtl/isa.sv

EXTRA_DIST += rtl/bench
CLEANFILES += rtl/isa.sv rtl/rtl_files.c
nodist_libnpu_la_SOURCES += rtl/rtl_files.c
rtl/isa.sv: isa/insns.def $(srcdir)/rtl/*.*
	$(AM_V_GEN)$(MKDIR_P) rtl && \
		{ test ! -f $(srcdir)/rtl/isa.awk || $(AWK) -f $(srcdir)/rtl/isa.awk $(srcdir)/isa/insns.def; } \
		>$@.tmp && mv $@.tmp $@

rtl/rtl_files.c: kernels/embed.sh rtl/isa.sv $(srcdir)/rtl/*/*
	$(AM_V_GEN)$(SHELL) $(srcdir)/kernels/embed.sh npu_rtl_files $(srcdir) $(RTL_FILES) >$@.tmp && \
		mv $@.tmp $@
