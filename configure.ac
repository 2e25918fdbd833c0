AC_INIT([gpnpu], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

PKG_CHECK_MODULES([DEPS], [sqlite3 libcjson libprotobuf-c libelf libxxhash libzstd])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "x$have_check" = xyes])

AC_ARG_VAR([PROTOC_C], [the protobuf-c code generator])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c not found; install protobuf-c-compiler])])
AC_ARG_VAR([ONNX_PROTO], [absolute path of onnx.proto @<:@/usr/include/onnx/onnx.proto@:>@])
: ${ONNX_PROTO:=/usr/include/onnx/onnx.proto}
AS_IF([test ! -f "$ONNX_PROTO"],
      [AC_MSG_ERROR([$ONNX_PROTO not found; install libonnx-dev or set ONNX_PROTO])])

AC_CONFIG_FILES([Makefile gpnpu.pc:runtime/gpnpu.pc.in])
AC_OUTPUT
