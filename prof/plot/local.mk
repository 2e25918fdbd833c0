libnpu_la_SOURCES += prof/plot/axis.c prof/plot/axis.h
libnpu_la_SOURCES += prof/plot/canvas.c prof/plot/canvas.h
libnpu_la_SOURCES += prof/plot/combined.c
libnpu_la_SOURCES += prof/plot/context.c
libnpu_la_SOURCES += prof/plot/figure.h
libnpu_la_SOURCES += prof/plot/grouping.c prof/plot/grouping.h
libnpu_la_SOURCES += prof/plot/heat_map.c
libnpu_la_SOURCES += prof/plot/kinds.h
libnpu_la_SOURCES += prof/plot/legend.c prof/plot/legend.h
libnpu_la_SOURCES += prof/plot/limit_lines.c prof/plot/limit_lines.h
libnpu_la_SOURCES += prof/plot/over_time.c
libnpu_la_SOURCES += prof/plot/painter.h
libnpu_la_SOURCES += prof/plot/panels.h
libnpu_la_SOURCES += prof/plot/pareto.c
libnpu_la_SOURCES += prof/plot/plot.c prof/plot/plot.h
libnpu_la_SOURCES += prof/plot/region_bars.c
libnpu_la_SOURCES += prof/plot/roofline.c
libnpu_la_SOURCES += prof/plot/scene.h
libnpu_la_SOURCES += prof/plot/schedule.c
libnpu_la_SOURCES += prof/plot/search.c
libnpu_la_SOURCES += prof/plot/stacks.c
libnpu_la_SOURCES += prof/plot/style.c prof/plot/style.h
libnpu_la_SOURCES += prof/plot/svg.c prof/plot/svg.h
libnpu_la_SOURCES += prof/plot/sweep_lines.c
libnpu_la_SOURCES += prof/plot/title.c
libnpu_la_SOURCES += prof/plot/tracks.c prof/plot/tracks.h
libnpu_la_SOURCES += prof/plot/variable.c prof/plot/variable.h
libnpu_la_SOURCES += prof/plot/viewer.c prof/plot/viewer.h
libnpu_la_SOURCES += prof/plot/window.h
libnpu_la_SOURCES += prof/plot/without_macs.c

# The only code that links Cairo or SDL2. The library loads these when it is asked to draw.
if HAVE_CAIRO
pkglib_LTLIBRARIES += gpnpu-cairo.la
gpnpu_cairo_la_SOURCES = prof/plot/cairo_painter.c
gpnpu_cairo_la_CPPFLAGS = $(AM_CPPFLAGS) $(CAIRO_CFLAGS)
gpnpu_cairo_la_LDFLAGS = -module -avoid-version -shared
gpnpu_cairo_la_LIBADD = $(CAIRO_LIBS)
endif
if HAVE_SDL2
pkglib_LTLIBRARIES += gpnpu-sdl.la
gpnpu_sdl_la_SOURCES = prof/plot/sdl_window.c
gpnpu_sdl_la_CPPFLAGS = $(AM_CPPFLAGS) $(SDL2_CFLAGS)
gpnpu_sdl_la_LDFLAGS = -module -avoid-version -shared
gpnpu_sdl_la_LIBADD = $(SDL2_LIBS)
endif
