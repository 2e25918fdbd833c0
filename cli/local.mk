bin_PROGRAMS = gpnpu
# It uses only gpnpu.h, but links the objects themselves, so that it runs where it is built.
gpnpu_LDADD = libnpu.la $(COMMAND_LIBDW)
gpnpu_LDFLAGS = $(STATIC_DEPS)
gpnpu_SOURCES = cli/main.c
gpnpu_SOURCES += cli/analyze.c
gpnpu_SOURCES += cli/catalog.c cli/catalog.h
gpnpu_SOURCES += cli/choice.c cli/choice.h
gpnpu_SOURCES += cli/command.c cli/command.h
gpnpu_SOURCES += cli/compile.c
gpnpu_SOURCES += cli/complete.c
gpnpu_SOURCES += cli/console.c cli/console.h
gpnpu_SOURCES += cli/describe.c
gpnpu_SOURCES += cli/destination.c cli/destination.h
gpnpu_SOURCES += cli/diff.c
gpnpu_SOURCES += cli/exec.c
gpnpu_SOURCES += cli/figures.c cli/figures.h
gpnpu_SOURCES += cli/fit.c
gpnpu_SOURCES += cli/generate.c
gpnpu_SOURCES += cli/heap.c cli/heap.h
gpnpu_SOURCES += cli/help.c cli/help.h
gpnpu_SOURCES += cli/launch.c cli/launch.h
gpnpu_SOURCES += cli/manage.c
gpnpu_SOURCES += cli/manual.c
gpnpu_SOURCES += cli/meter.c cli/meter.h
gpnpu_SOURCES += cli/model_options.h
gpnpu_SOURCES += cli/plot.c
gpnpu_SOURCES += cli/progress.c cli/progress.h
gpnpu_SOURCES += cli/quantize.c
gpnpu_SOURCES += cli/package.c cli/package.h
gpnpu_SOURCES += cli/report.c
gpnpu_SOURCES += cli/run.c
gpnpu_SOURCES += cli/serve.c
gpnpu_SOURCES += cli/session.c cli/session.h
gpnpu_SOURCES += cli/settings.c cli/settings.h
gpnpu_SOURCES += cli/simulate.c cli/simulate.h
gpnpu_SOURCES += cli/status.c cli/status.h
gpnpu_SOURCES += cli/sweep.c
gpnpu_SOURCES += cli/toolchain.c
gpnpu_SOURCES += cli/validate.c

# The command prints its own manual page. One for another host cannot run here, so the page then
# comes from GPNPU_FOR_BUILD, or else from the release, to which `make dist` adds it.
if HAVE_MANUAL_PAGE
man1_MANS = gpnpu.1
endif
CLEANFILES += gpnpu.1
gpnpu.1: gpnpu$(EXEEXT)
	$(AM_V_GEN)$(PRINT_MANUAL_PAGE) >$@.tmp && mv $@.tmp $@

# Bash looks for a file that has the command's name.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = cli/bash/gpnpu
