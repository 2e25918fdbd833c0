ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_srcdir)/include -D_GNU_SOURCE $(DEPS_CFLAGS) \
	$(IMAGES_CFLAGS) $(LIBDW_CFLAGS)
# No contraction: a simulated result must not depend on whether the host has fused multiply-add.
# Nothing reads errno or the host's flags after arithmetic; saying so lets float loops vectorize.
AM_CFLAGS = -std=c11 -ffp-contract=off -fno-math-errno -fno-trapping-math \
	-fvisibility=hidden -pthread -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla $(WERROR)

# The whole library with its internal symbols in reach, for the unit tests.
noinst_LTLIBRARIES = libnpu.la
libnpu_la_SOURCES =
nodist_libnpu_la_SOURCES =
# Its users add libdw, so that the command can take that from an archive.
libnpu_la_LIBADD = $(DEPS_LIBS) -lm

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE chips docs examples scripts traces pyproject.toml python
EXTRA_DIST += tests/e2e tests/fixtures tests/release tests/leaks.supp tests/requirements.txt
EXTRA_DIST += $(srcdir)/tests/fuzz/*.py $(srcdir)/tests/fuzz/*.h
EXTRA_DIST += .ci/run .clang-format .clang-tidy .gitignore kernels/opencl/.clang-format
dist_doc_DATA = README.md CHANGELOG.md

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
AM_TESTS_ENVIRONMENT = export GPNPU_SHARED="$${GPNPU_SHARED:-$(abs_top_srcdir)/../shared}";
LDADD = libnpu.la $(LIBDW_LIBS) $(CHECK_LIBS)

include base/local.mk
include hw/local.mk
include isa/local.mk
include object/local.mk
include mem/local.mk
include sim/local.mk
include power/local.mk
include prof/local.mk
include prof/plot/local.mk
include compiler/ir/local.mk
include compiler/graph/local.mk
include compiler/lower/local.mk
include compiler/ops/local.mk
include compiler/sizes/local.mk
include compiler/attention/local.mk
include compiler/custom/local.mk
include compiler/directives/local.mk
include compiler/convert/local.mk
include compiler/passes/local.mk
include compiler/frontend/local.mk
include compiler/frontend/llama/local.mk
include compiler/frontend/onnx/local.mk
include compiler/frontend/tflite/local.mk
include compiler/frontend/zoo/local.mk
include compiler/backend/local.mk
include kernels/local.mk
include rtl/local.mk
include api/local.mk
include guard/local.mk
include image/local.mk
include inputs/local.mk
include toolchain/local.mk
include toolchain/launch/local.mk
include runtime/local.mk
include runtime/custom/local.mk
include runtime/convert/local.mk
include remote/local.mk
include runs/local.mk
include explore/local.mk
include fit/local.mk
include debugger/local.mk
include device/local.mk
include media/local.mk
include cli/local.mk
include tests/fuzz/local.mk

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/docs'
	$(INSTALL_DATA) $(srcdir)/docs/*.* '$(DESTDIR)$(docdir)/docs'

# The folders that only this package uses go too.
uninstall-hook:
	for page in $(srcdir)/docs/*.*; do rm -f '$(DESTDIR)$(docdir)/docs/'"$${page##*/}"; done
	for folder in '$(docdir)/docs' '$(docdir)' '$(deviceincludedir)' '$(pkgdatadir)' '$(pkglibdir)'; \
	    do rmdir '$(DESTDIR)'"$$folder" 2>/dev/null || :; done

installcheck-local:
	$(SHELL) $(srcdir)/tests/release/installcheck.sh '$(DESTDIR)$(bindir)/gpnpu' $(pkglib_LTLIBRARIES)

# Folders are taken whole, with what Python left in them.
dist-hook: gpnpu.1
	chmod -R u+w '$(distdir)'
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +
	cp gpnpu.1 '$(distdir)/cli/released.1'
