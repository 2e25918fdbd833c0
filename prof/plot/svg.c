#include "prof/plot/svg.h"

static void put_color(FILE *out, const char *property, npu_color color)
{
    if (!color) {
        fprintf(out, " %s=\"none\"", property);
        return;
    }
    fprintf(out, " %s=\"#%06x\"", property, (unsigned)(color & 0xFFFFFF));
    if (color >> 24 != 255)
        fprintf(out, " %s-opacity=\"%.2f\"", property, (color >> 24) / 255.0);
}

static void put_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        switch (*text) {
        case '&': fputs("&amp;", out); break;
        case '<': fputs("&lt;", out); break;
        case '>': fputs("&gt;", out); break;
        default: fputc(*text, out);
        }
    }
}

static void put_text(FILE *out, const npu_scene_shape *shape)
{
    static const char *const anchors[] = {"start", "middle", "end"};
    const npu_font *font = &shape->font;
    npu_point at = shape->points[0];
    fprintf(out, " x=\"%.2f\" y=\"%.2f\" font-size=\"%g\" text-anchor=\"%s\"%s", at.x, at.y,
            font->size, anchors[font->anchor], font->bold ? " font-weight=\"bold\"" : "");
    if (font->upright)
        fprintf(out, " transform=\"rotate(-90 %.2f %.2f)\"", at.x, at.y);
    put_color(out, "fill", font->color);
    fputs(" xml:space=\"preserve\">", out);
    put_escaped(out, shape->text);
    fputs("</text>\n", out);
}

static void put_outline(FILE *out, const npu_scene_shape *shape)
{
    const npu_point *points = shape->points;
    if (shape->kind == NPU_SHAPE_CIRCLE) {
        fprintf(out, " cx=\"%.2f\" cy=\"%.2f\" r=\"%.2f\"", points->x, points->y, shape->radius);
    } else {
        fputs(" points=\"", out);
        for (size_t i = 0; i < shape->point_count; i++)
            fprintf(out, "%s%.2f,%.2f", i ? " " : "", points[i].x, points[i].y);
        fputs("\"", out);
    }
    put_color(out, "fill", shape->pen.fill);
    if (shape->pen.stroke) {
        put_color(out, "stroke", shape->pen.stroke);
        fprintf(out, " stroke-width=\"%g\"", shape->pen.width);
    }
    if (shape->pen.dashed)
        fprintf(out, " stroke-dasharray=\"%d %d\"", NPU_DASH, NPU_DASH_GAP);
    fputs("/>\n", out);
}

void npu_svg_write(FILE *out, const npu_scene *scene)
{
    static const char *const elements[] = {"polyline", "polygon", "circle", "text"};
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %.2f %.2f\" font-family=\"%s\" stroke-linejoin=\"round\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            scene->width, scene->height, scene->width / scene->scale, scene->height / scene->scale,
            NPU_FONT_FAMILY);
    for (size_t i = 0; i < scene->shape_count; i++) {
        const npu_scene_shape *shape = &scene->shapes[i];
        fprintf(out, "<%s class=\"%s\"", elements[shape->kind], shape->role);
        (shape->kind == NPU_SHAPE_TEXT ? put_text : put_outline)(out, shape);
    }
    fputs("</svg>\n", out);
}
