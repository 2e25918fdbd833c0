libnpu_la_SOURCES += runtime/remote/address.c runtime/remote/address.h
libnpu_la_SOURCES += runtime/remote/cache.c runtime/remote/cache.h
libnpu_la_SOURCES += runtime/remote/channel.c runtime/remote/channel.h
libnpu_la_SOURCES += runtime/remote/client.c runtime/remote/client.h
libnpu_la_SOURCES += runtime/remote/digest.c runtime/remote/digest.h
libnpu_la_SOURCES += runtime/remote/job.c runtime/remote/job.h
libnpu_la_SOURCES += runtime/remote/pool.c runtime/remote/pool.h
libnpu_la_SOURCES += runtime/remote/protocol.c runtime/remote/protocol.h
libnpu_la_SOURCES += runtime/remote/request.c
libnpu_la_SOURCES += runtime/remote/result.c runtime/remote/result.h
libnpu_la_SOURCES += runtime/remote/secret.c runtime/remote/secret.h
libnpu_la_SOURCES += runtime/remote/server.c runtime/remote/server.h
libnpu_la_SOURCES += runtime/remote/server_settings.c
libnpu_la_SOURCES += runtime/remote/tls.h
libnpu_la_SOURCES += runtime/remote/tracker.c runtime/remote/tracker.h

# The only code that links OpenSSL. The library loads it when it first serves or uses a server.
if HAVE_OPENSSL
pkglib_LTLIBRARIES += gpnpu-tls.la
gpnpu_tls_la_SOURCES = runtime/remote/openssl.c
gpnpu_tls_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENSSL_CFLAGS)
gpnpu_tls_la_LDFLAGS = -module -avoid-version -shared
gpnpu_tls_la_LIBADD = $(OPENSSL_LIBS)
endif
