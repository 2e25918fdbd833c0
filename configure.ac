AC_INIT([gpnpu], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AS_CASE(["$prefix$exec_prefix$libdir"], [*' '*], [AC_MSG_ERROR(
  [libtool cannot install under a path with a space; install elsewhere, and then move the folder])])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

PKG_CHECK_MODULES([DEPS], [sqlite3 libcjson libprotobuf-c libelf libxxhash libzstd])
PKG_CHECK_MODULES([LIBDW], [libdw])
# Only their headers: the libraries are loaded when an image is first read.
PKG_CHECK_MODULES([IMAGES], [libpng16 libjpeg libexif])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "x$have_check" = xyes])

AC_SEARCH_LIBS([dlopen], [dl])

# Each shared library costs every start 0.1 ms, so the command takes the archives that there are.
# libgpnpu always uses the shared ones.
AC_ARG_ENABLE([static-deps],
  [AS_HELP_STRING([--disable-static-deps], [link the command with shared libraries only])])
COMMAND_LIBDW=$LIBDW_LIBS
AS_IF([test "x$enable_static_deps" != xno], [
  saved_libs=$LIBS
  archives=
  # PACKAGE:LIBRARY, each after those that it needs.
  for each in sqlite3:sqlite3 libprotobuf-c:protobuf-c libxxhash:xxhash libzstd:zstd zlib:z \
      libelf:elf; do
    AC_MSG_CHECKING([whether the command can link ${each%:*} statically])
    library=lib${each@%:@*:}
    archive="$($PKG_CONFIG --variable=libdir ${each%:*} 2>/dev/null)/$library.a"
    # Debian's libzstd.pc names a folder that the library is not in.
    test -f "$archive" || test -f "${archive%.a}.so" || archive=$($CC -print-file-name=$library.a)
    flags="-Wl,--whole-archive$archives,$archive,--no-whole-archive,--as-needed"
    LIBS="$flags $saved_libs -pthread -lm"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()],
      [archives="$archives,$archive" STATIC_DEPS=$flags; AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])])
  done
  # Not whole, since the parts that the command has no use for need further libraries.
  AC_MSG_CHECKING([whether the command can link libdw statically])
  archive="$($PKG_CONFIG --variable=libdir libdw)/libdw.a"
  LIBS="$archive $STATIC_DEPS $saved_libs -pthread -lm"
  AC_LINK_IFELSE([AC_LANG_CALL([], [dwarf_next_lines])],
    [COMMAND_LIBDW=$archive; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  LIBS=$saved_libs])
AC_SUBST([STATIC_DEPS])
AC_SUBST([COMMAND_LIBDW])

dnl OPTIONAL_MODULE(NAME, option, packages, feature): found if present, unless the option decides.
AC_DEFUN([OPTIONAL_MODULE], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [build without $4])])
  have_$2=no
  AS_IF([test "x$with_$2" != xno], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [
    AS_IF([test "x$with_$2" = xyes], [AC_MSG_ERROR([$3 not found])])
    AC_MSG_WARN([$3 not found; building without $4])])])
  AM_CONDITIONAL([HAVE_$1], [test "x$have_$2" = xyes])])
OPTIONAL_MODULE([CAIRO], [cairo], [cairo-pdf cairo-png pangocairo >= 1.44], [plots])
OPTIONAL_MODULE([OPENSSL], [openssl], [openssl >= 1.1.1], [remote devices])
OPTIONAL_MODULE([SDL2], [sdl2], [sdl2], [the viewer])

AC_ARG_VAR([PROTOC_C], [the protobuf-c code generator])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c not found; install protobuf-c-compiler])])
AC_ARG_VAR([ONNX_PROTO], [absolute path of onnx.proto @<:@/usr/include/onnx/onnx.proto@:>@])
: ${ONNX_PROTO:=/usr/include/onnx/onnx.proto}
AS_IF([test ! -f "$ONNX_PROTO"],
      [AC_MSG_ERROR([$ONNX_PROTO not found; install libonnx-dev or set ONNX_PROTO])])

AC_ARG_VAR([GPNPU_FOR_BUILD], [a gpnpu that runs here, to print the manual page of a cross build])
AS_IF([test "x$cross_compiling" != xyes], [PRINT_MANUAL_PAGE='./gpnpu$(EXEEXT) --manual'],
      [test -n "$GPNPU_FOR_BUILD"], [PRINT_MANUAL_PAGE='$(GPNPU_FOR_BUILD) --manual'],
      [test -f "$srcdir/cli/released.1"], [PRINT_MANUAL_PAGE='cat $(srcdir)/cli/released.1'],
      [AC_MSG_WARN([GPNPU_FOR_BUILD is not set; building without the manual page])])
AC_SUBST([PRINT_MANUAL_PAGE])
AM_CONDITIONAL([HAVE_MANUAL_PAGE], [test -n "$PRINT_MANUAL_PAGE"])

AC_CONFIG_FILES([Makefile gpnpu.pc])
AC_OUTPUT
