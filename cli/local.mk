bin_PROGRAMS = gpnpu
# It uses only gpnpu.h, but links the objects themselves, so that it runs where it is built.
gpnpu_LDADD = libnpu.la
gpnpu_SOURCES = cli/main.c
gpnpu_SOURCES += cli/launch.c cli/launch.h
gpnpu_SOURCES += cli/choice.c cli/choice.h
gpnpu_SOURCES += cli/command.c cli/command.h
gpnpu_SOURCES += cli/compile.c
gpnpu_SOURCES += cli/console.c cli/console.h
gpnpu_SOURCES += cli/describe.c
gpnpu_SOURCES += cli/exec.c
gpnpu_SOURCES += cli/figures.c cli/figures.h
gpnpu_SOURCES += cli/report.c
gpnpu_SOURCES += cli/run.c
gpnpu_SOURCES += cli/session.c cli/session.h
gpnpu_SOURCES += cli/toolchain.c
