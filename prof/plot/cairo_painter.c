/* Scenes to pixels, PNG and PDF. Pango finds a font for each script, and shapes it. */
#include <cairo-pdf.h>
#include <math.h>
#include <pango/pangocairo.h>
#include <stdlib.h>

#include "prof/plot/painter.h"

#define POINTS_PER_PIXEL 0.75

struct npu_painter {
    PangoContext *context;
    PangoLayout *layout;
    PangoFontDescription *font;
};

static void close_painter(void *handle)
{
    npu_painter *painter = handle;
    pango_font_description_free(painter->font);
    g_object_unref(painter->layout);
    g_object_unref(painter->context);
    free(painter);
}

/* Without hinting, text has one width at every scale and in every format. */
static PangoContext *unhinted_context(PangoFontMap *fonts)
{
    PangoContext *context = pango_font_map_create_context(fonts);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    pango_cairo_context_set_font_options(context, options);
    cairo_font_options_destroy(options);
    pango_context_set_round_glyph_positions(context, FALSE);
    return context;
}

static const char *open_painter(npu_painter **out)
{
    /* Pango keeps one for each thread. */
    PangoFontMap *fonts = pango_cairo_font_map_get_default();
    PangoFontFamily **families;
    int family_count;
    pango_font_map_list_families(fonts, &families, &family_count);
    g_free(families);
    /* Pango lists four generic families even where no font is installed. */
    if (family_count <= 4)
        return "no font is installed; install one, such as Debian's fonts-dejavu-core";
    npu_painter *painter = calloc(1, sizeof *painter);
    if (!painter)
        return cairo_status_to_string(CAIRO_STATUS_NO_MEMORY);
    painter->context = unhinted_context(fonts);
    painter->layout = pango_layout_new(painter->context);
    pango_layout_set_auto_dir(painter->layout, FALSE);
    painter->font = pango_font_description_new();
    pango_font_description_set_family(painter->font, NPU_FONT_FAMILY);
    *out = painter;
    return NULL;
}

/* Leaves the text in the layout. */
static double text_width(npu_painter *painter, const char *text, const npu_font *font)
{
    pango_font_description_set_absolute_size(painter->font, font->size * PANGO_SCALE);
    pango_font_description_set_weight(painter->font,
                                      font->bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
    pango_layout_set_font_description(painter->layout, painter->font);
    pango_layout_set_text(painter->layout, text, -1);
    int width;
    pango_layout_get_size(painter->layout, &width, NULL);
    return (double)width / PANGO_SCALE;
}

static void set_color(cairo_t *cr, npu_color color)
{
    cairo_set_source_rgba(cr, (color >> 16 & 255) / 255.0, (color >> 8 & 255) / 255.0,
                          (color & 255) / 255.0, (color >> 24) / 255.0);
}

static void draw_text(npu_painter *painter, cairo_t *cr, const npu_scene_shape *shape)
{
    double width = text_width(painter, shape->text, &shape->font);
    cairo_save(cr);
    cairo_translate(cr, shape->points->x, shape->points->y);
    if (shape->font.upright)
        cairo_rotate(cr, -M_PI / 2);
    set_color(cr, shape->font.color);
    cairo_move_to(cr, -width * shape->font.anchor / 2, 0);
    pango_cairo_show_layout_line(cr, pango_layout_get_line_readonly(painter->layout, 0));
    cairo_restore(cr);
}

static void draw_outline(cairo_t *cr, const npu_scene_shape *shape)
{
    static const double dashes[] = {NPU_DASH, NPU_DASH_GAP};
    if (shape->kind == NPU_SHAPE_CIRCLE)
        cairo_arc(cr, shape->points->x, shape->points->y, shape->radius, 0, 2 * M_PI);
    else
        for (size_t i = 0; i < shape->point_count; i++)
            cairo_line_to(cr, shape->points[i].x, shape->points[i].y);
    if (shape->kind != NPU_SHAPE_LINE)
        cairo_close_path(cr);
    if (shape->pen.fill) {
        set_color(cr, shape->pen.fill);
        cairo_fill_preserve(cr);
    }
    if (shape->pen.stroke) {
        set_color(cr, shape->pen.stroke);
        cairo_set_line_width(cr, shape->pen.width);
        cairo_set_dash(cr, dashes, shape->pen.dashed ? 2 : 0, 0);
        cairo_stroke(cr);
    }
}

static cairo_status_t draw(npu_painter *painter, const npu_scene *scene, cairo_surface_t *surface,
                           double scale)
{
    cairo_t *cr = cairo_create(surface);
    cairo_set_source_rgb(cr, 1, 1, 1);
    cairo_paint(cr);
    cairo_scale(cr, scale, scale);
    cairo_set_line_join(cr, CAIRO_LINE_JOIN_ROUND);
    for (size_t i = 0; i < scene->shape_count; i++) {
        cairo_new_path(cr);
        if (scene->shapes[i].kind == NPU_SHAPE_TEXT)
            draw_text(painter, cr, &scene->shapes[i]);
        else
            draw_outline(cr, &scene->shapes[i]);
    }
    cairo_status_t status = cairo_status(cr);
    cairo_destroy(cr);
    return status;
}

static const char *finish(cairo_surface_t *surface, cairo_status_t status)
{
    cairo_surface_finish(surface);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    return status == CAIRO_STATUS_SUCCESS ? NULL : cairo_status_to_string(status);
}

static cairo_status_t put_bytes(void *stream, const unsigned char *bytes, unsigned size)
{
    fwrite(bytes, 1, size, stream);
    return CAIRO_STATUS_SUCCESS;
}

static const char *paint(npu_painter *painter, const npu_scene *scene, uint32_t *pixels)
{
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        (unsigned char *)pixels, CAIRO_FORMAT_RGB24, scene->width, scene->height, 4 * scene->width);
    return finish(surface, draw(painter, scene, surface, scene->scale));
}

static const char *write_png(npu_painter *painter, const npu_scene *scene, FILE *stream)
{
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, scene->width, scene->height);
    cairo_status_t status = draw(painter, scene, surface, scene->scale);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_write_to_png_stream(surface, put_bytes, stream);
    return finish(surface, status);
}

static const char *write_pdf(npu_painter *painter, const npu_scene *scene, FILE *stream)
{
    cairo_surface_t *surface = cairo_pdf_surface_create_for_stream(
        put_bytes, stream, scene->width * POINTS_PER_PIXEL, scene->height * POINTS_PER_PIXEL);
    return finish(surface, draw(painter, scene, surface, scene->scale * POINTS_PER_PIXEL));
}

NPU_MODULE_EXPORT const npu_painter_module gpnpu_module = {
    {NPU_MODULE_ABI}, open_painter, close_painter, text_width, paint, write_png, write_pdf};
