/* Floating-point conversions are exact, and use only integers. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define WEAK __attribute__((weak))

/* Text goes to `buffer`, which is written to `stream` whenever it is full, if there is one. */
typedef struct {
    FILE *stream;
    char *buffer;
    size_t capacity, used, total;
    bool opencl; /* which has vectors, a `long` of 64 bits, and no `double` */
} output;

typedef struct {
    bool left, plus, space, alternate, zeros;
    int width, precision; /* the precision is negative if absent */
    int bits;             /* of an integer argument */
    int elements;         /* of an OpenCL vector, or 0 */
    char conversion;
} field;

static void put(output *out, char character)
{
    if (out->used == out->capacity && out->stream) {
        fwrite(out->buffer, 1, out->used, out->stream);
        out->used = 0;
    }
    if (out->used < out->capacity)
        out->buffer[out->used++] = character;
    out->total++;
}

static void repeat(output *out, char character, int count)
{
    while (count-- > 0)
        put(out, character);
}

/* Starts a field whose text has `length` characters after the prefix. Returns the spaces that must
 * follow it. */
static int open_field(output *out, const field *f, const char *prefix, int length)
{
    int padding = f->width - length - (int)strlen(prefix);
    if (!f->left && !f->zeros)
        repeat(out, ' ', padding);
    while (*prefix)
        put(out, *prefix++);
    if (!f->left && f->zeros)
        repeat(out, '0', padding);
    return f->left ? padding : 0;
}

static void put_text(output *out, field f, const char *prefix, int zeros, const char *text,
                     int length)
{
    int padding = open_field(out, &f, prefix, zeros + length);
    repeat(out, '0', zeros);
    while (length--)
        put(out, *text++);
    repeat(out, ' ', padding);
}

static const char *sign_of(const field *f, bool negative)
{
    return negative ? "-" : f->plus ? "+" : f->space ? " " : "";
}

static void put_integer(output *out, field f, uint64_t value)
{
    bool is_signed = f.conversion == 'd' || f.conversion == 'i', upper = f.conversion == 'X';
    unsigned base = f.conversion == 'o' ? 8 : is_signed || f.conversion == 'u' ? 10 : 16;
    value <<= 64 - f.bits;
    bool negative = is_signed && value >> 63;
    value = (negative ? -value : value) >> (64 - f.bits);
    const char *prefix = is_signed ? sign_of(&f, negative) : "";
    if (base == 16 && ((f.alternate && value) || f.conversion == 'p'))
        prefix = upper ? "0X" : "0x";
    char digits[22];
    int length = 0;
    for (; value; value /= base)
        digits[sizeof digits - ++length] =
            (upper ? "0123456789ABCDEF" : "0123456789abcdef")[value % base];
    int least = f.precision < 0 ? 1 : f.precision;
    int zeros = least > length ? least - length : base == 8 && f.alternate;
    f.zeros &= f.precision < 0;
    put_text(out, f, prefix, zeros, digits + sizeof digits - length, length);
}

/* The sum of digits[i] * 10^(i + lowest). A double has at most 767 significant digits. */
typedef struct {
    uint8_t digits[770];
    int count, lowest;
} decimal;

static int digit_at(const decimal *x, int power)
{
    return power >= x->lowest && power < x->lowest + x->count ? x->digits[power - x->lowest] : 0;
}

static int highest_power(const decimal *x)
{
    return x->count ? x->lowest + x->count - 1 : 0;
}

/* Of the digits from index `first` on. */
static void multiply_add(decimal *x, int first, uint32_t factor, uint32_t carry)
{
    int i = first;
    for (; i < x->count || carry; i++) {
        carry += i < x->count ? x->digits[i] * factor : 0;
        x->digits[i] = carry % 10;
        carry /= 10;
    }
    x->count = i;
}

static void to_decimal(decimal *x, uint64_t significand, int exponent)
{
    x->count = x->lowest = 0;
    if (significand == 0)
        return;
    for (; significand % 2 == 0; significand /= 2)
        exponent++;
    for (int shift = 48; shift >= 0; shift -= 16)
        multiply_add(x, 0, 1 << 16, (uint16_t)(significand >> shift));
    x->lowest = exponent < 0 ? exponent : 0; /* 2^-n is 5^n * 10^-n */
    for (int left = exponent < 0 ? -exponent : exponent; left;) {
        uint32_t factor = 1;
        for (; left && factor < 1 << 24; left--)
            factor *= exponent < 0 ? 5 : 2;
        multiply_add(x, 0, factor, 0);
    }
}

/* To the nearest even multiple of 10^power. */
static void round_at(decimal *x, int power)
{
    int dropped = power - x->lowest;
    if (dropped <= 0)
        return;
    int first = digit_at(x, power - 1), rest = digit_at(x, power) % 2;
    for (int i = 0; i < dropped - 1 && i < x->count; i++)
        rest |= x->digits[i];
    x->count = x->count > dropped ? x->count - dropped : 0;
    if (x->count)
        memmove(x->digits, x->digits + dropped, (size_t)x->count);
    x->lowest = power;
    multiply_add(x, 0, 1, first > 5 || (first == 5 && rest));
}

static void put_decimal(output *out, const field *f, const char *sign, const decimal *x, int places,
                        bool scientific)
{
    int highest = highest_power(x), unit = scientific ? highest : 0;
    int top = highest > unit ? highest : unit;
    char suffix[8] = "";
    if (scientific)
        snprintf(suffix, sizeof suffix, "%c%+03d", f->conversion < 'a' ? 'E' : 'e', highest);
    bool point = places || f->alternate;
    int padding = open_field(out, f, sign, top - unit + 1 + point + places + (int)strlen(suffix));
    for (int power = top; power >= unit - places; power--) {
        put(out, (char)('0' + digit_at(x, power)));
        if (power == unit && point)
            put(out, '.');
    }
    for (const char *next = suffix; *next; next++)
        put(out, *next);
    repeat(out, ' ', padding);
}

static void put_double(output *out, field f, uint64_t bits)
{
    const char *sign = sign_of(&f, bits >> 63);
    int biased = bits >> 52 & 0x7ff, places = f.precision < 0 ? 6 : f.precision;
    uint64_t hidden = 1ULL << 52, fraction = bits & (hidden - 1);
    char style = f.conversion | ('a' - 'A');
    if (biased == 0x7ff) {
        f.zeros = false;
        put_text(out, f, sign, 0, &(style == f.conversion ? "infnan" : "INFNAN")[fraction ? 3 : 0],
                 3);
        return;
    }
    decimal x;
    to_decimal(&x, biased ? hidden | fraction : fraction, (biased ? biased : 1) - 1075);
    places -= style == 'g' && places;
    round_at(&x, (style == 'f' ? 0 : highest_power(&x)) - places);
    int highest = highest_power(&x);
    bool scientific = style == 'e' || (style == 'g' && (highest < -4 || highest > places));
    if (style == 'g' && !scientific)
        places -= highest;
    while (style == 'g' && !f.alternate && places &&
           !digit_at(&x, (scientific ? highest : 0) - places))
        places--;
    put_decimal(out, &f, sign, &x, places, scientific);
}

static int read_count(const char **format, va_list *args)
{
    if (**format == '*') {
        ++*format;
        return va_arg(*args, int);
    }
    int count = 0;
    while (**format >= '0' && **format <= '9')
        count = 10 * count + *(*format)++ - '0';
    return count;
}

/* Returns the address of the conversion's letter. */
static const char *read_field(field *f, const char *format, va_list *args, bool opencl)
{
    memset(f, 0, sizeof *f); /* with its padding, since --check follows a PE's whole registers */
    f->precision = -1;
    f->bits = 32;
    for (; *format && strchr("-+ #0", *format); format++) {
        f->left |= *format == '-';
        f->plus |= *format == '+';
        f->space |= *format == ' ';
        f->alternate |= *format == '#';
        f->zeros |= *format == '0';
    }
    int width = read_count(&format, args);
    f->left |= width < 0;
    f->width = width < 0 ? -width : width;
    if (*format == '.') {
        format++;
        f->precision = read_count(&format, args);
    }
    if (opencl && *format == 'v') {
        format++;
        f->elements = read_count(&format, args);
    }
    for (; *format && strchr("hljzt", *format); format++) {
        if (*format == 'h')
            f->bits /= 2;
        else if (opencl && *format == 'l')
            f->bits *= 2;
        else if (*format == 'j' || (*format == 'l' && format[1] == 'l'))
            f->bits = 64;
    }
    f->conversion = *format;
    return format;
}

static void put_string(output *out, field f, const char *text)
{
    text = text ? text : "(null)";
    int length = 0;
    while (length != f.precision && text[length])
        length++;
    put_text(out, f, "", 0, text, length);
}

static bool is_float(const field *f)
{
    return strchr("feEgGF", f->conversion) != NULL;
}

/* An integer, a `half` or a `float` of the field's size. */
static void put_element(output *out, field f, const void *element)
{
    union {
        uint64_t bits;
        __fp16 half;
        float single;
        double wide;
    } value = {0};
    memcpy(&value, element, (size_t)f.bits / 8);
    if (!is_float(&f)) {
        put_integer(out, f, value.bits);
        return;
    }
    value.wide = f.bits == 16 ? (float)value.half : value.single;
    put_double(out, f, value.bits);
}

/* A vector of more than 8 bytes is passed by reference. */
static void put_vector(output *out, field f, va_list *args)
{
    int size = f.bits / 8, bytes = size * (f.elements + (f.elements == 3));
    uint64_t small = bytes == 8 ? va_arg(*args, uint64_t) : va_arg(*args, uint32_t);
    const char *elements = bytes > 8 ? (const char *)(uintptr_t)small : (const char *)&small;
    for (int i = 0; i < f.elements; i++) {
        if (i)
            put(out, ',');
        put_element(out, f, elements + i * size);
    }
}

static void put_all(output *out, const char *format, va_list args)
{
    for (field f; *format; format++) {
        if (*format != '%') {
            put(out, *format);
            continue;
        }
        format = read_field(&f, format + 1, &args, out->opencl);
        if (!*format)
            return;
        if (f.elements && f.bits <= 64)
            put_vector(out, f, &args);
        else if (strchr("diuoxXp", *format))
            put_integer(out, f, f.bits == 64 ? va_arg(args, uint64_t) : va_arg(args, uint32_t));
        else if (is_float(&f) && out->opencl)
            put_element(out, f, &(uint64_t){va_arg(args, uint32_t)});
        else if (is_float(&f))
            put_double(out, f, va_arg(args, uint64_t)); /* a double is passed just so */
        else if (*format == 's')
            put_string(out, f, va_arg(args, const char *));
        else
            put_text(out, f, "", 0, &(char){*format == 'c' ? va_arg(args, int) : *format}, 1);
    }
}

static int print(FILE *stream, const char *format, va_list args, bool opencl)
{
    char buffer[256];
    output out = {.stream = stream, .buffer = buffer, .capacity = sizeof buffer, .opencl = opencl};
    put_all(&out, format, args);
    fwrite(buffer, 1, out.used, stream);
    return (int)out.total;
}

WEAK int vfprintf(FILE *restrict stream, const char *restrict format, va_list args)
{
    return print(stream, format, args, false);
}

WEAK int vsnprintf(char *restrict text, size_t size, const char *restrict format, va_list args)
{
    output out = {.buffer = text, .capacity = size ? size - 1 : 0};
    put_all(&out, format, args);
    if (size)
        text[out.used] = '\0';
    return (int)out.total;
}

#define WITH_ARGUMENTS(call)                                                                       \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    int length = call;                                                                             \
    va_end(args);                                                                                  \
    return length

WEAK int printf(const char *restrict format, ...)
{
    WITH_ARGUMENTS(vfprintf(stdout, format, args));
}

WEAK int fprintf(FILE *restrict stream, const char *restrict format, ...)
{
    WITH_ARGUMENTS(vfprintf(stream, format, args));
}

WEAK int snprintf(char *restrict text, size_t size, const char *restrict format, ...)
{
    WITH_ARGUMENTS(vsnprintf(text, size, format, args));
}

/* OpenCL's printf gives 0 on success. The toolchain renames calls to it. */
int __gpnpu_opencl_printf(const char *format, ...)
{
    WITH_ARGUMENTS(print(stdout, format, args, true) < 0);
}
