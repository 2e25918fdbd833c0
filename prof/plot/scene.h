/* A figure as a list of shapes, from which every file format and the viewer's window are drawn. */
#ifndef NPU_PROF_PLOT_SCENE_H
#define NPU_PROF_PLOT_SCENE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NPU_FONT_FAMILY "DejaVu Sans, Verdana, sans-serif"
enum { NPU_DASH = 5, NPU_DASH_GAP = 3 };

/* 0xAARRGGBB; 0 draws nothing. */
typedef uint32_t npu_color;

/* From the top left corner. */
typedef struct {
    double x, y;
} npu_point;

typedef struct {
    npu_color fill, stroke;
    double width;
    bool dashed;
} npu_pen;

/* The share of a text's width that lies before its point, in halves. */
typedef enum { NPU_START, NPU_MIDDLE, NPU_END } npu_anchor;

typedef struct {
    double size;
    npu_color color;
    bool bold;
    npu_anchor anchor;
    bool upright; /* reads from bottom to top */
} npu_font;

typedef enum { NPU_SHAPE_LINE, NPU_SHAPE_POLYGON, NPU_SHAPE_CIRCLE, NPU_SHAPE_TEXT } npu_shape_kind;

typedef struct {
    npu_shape_kind kind;
    const char *role;        /* our own words, which become an SVG class */
    const npu_point *points; /* a circle has its centre, and a text a point on its baseline */
    size_t point_count;
    npu_pen pen;
    double radius;
    const char *text; /* UTF-8, with no control character */
    npu_font font;
} npu_scene_shape;

/* On white. */
typedef struct {
    int width, height; /* in pixels */
    double scale;      /* pixels to one unit of the shapes */
    const npu_scene_shape *shapes;
    size_t shape_count;
} npu_scene;

#endif
