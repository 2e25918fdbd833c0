libnpu_la_SOURCES += remote/address.c remote/address.h
libnpu_la_SOURCES += remote/cache.c remote/cache.h
libnpu_la_SOURCES += remote/client.c remote/client.h
libnpu_la_SOURCES += remote/connection.c remote/connection.h
libnpu_la_SOURCES += remote/digest.c remote/digest.h
libnpu_la_SOURCES += remote/job.c remote/job.h
libnpu_la_SOURCES += remote/pool.c remote/pool.h
libnpu_la_SOURCES += remote/protocol.c remote/protocol.h
libnpu_la_SOURCES += remote/request.c
libnpu_la_SOURCES += remote/result.c remote/result.h
libnpu_la_SOURCES += remote/secret.c remote/secret.h
libnpu_la_SOURCES += remote/server.c remote/server.h
libnpu_la_SOURCES += remote/server_settings.c
libnpu_la_SOURCES += remote/tls.h
libnpu_la_SOURCES += remote/tracker.c remote/tracker.h

# The only code that links OpenSSL. The library loads it when it first serves or uses a server.
if HAVE_OPENSSL
pkglib_LTLIBRARIES += gpnpu-tls.la
gpnpu_tls_la_SOURCES = remote/openssl.c
gpnpu_tls_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENSSL_CFLAGS)
gpnpu_tls_la_LDFLAGS = -module -avoid-version -shared
gpnpu_tls_la_LIBADD = $(OPENSSL_LIBS)
endif
