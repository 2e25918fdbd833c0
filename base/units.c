#include "base/units.h"

#include <math.h>
#include <string.h>

#define KB 1024.0
#define MB (KB * KB)
#define GB (KB * MB)

/* A value is multiplied and then divided, so that 1700MHz is exactly 1.7GHz. */
typedef struct {
    const char *spellings; /* each between spaces */
    double multiplier, divisor;
} unit;

static const unit no_units[] = {{0}};
static const unit cycle_units[] = {{" cycle cycles ", 1, 1}, {0}};
static const unit size_units[] = {{" b byte bytes ", 1, 1},
                                  {" k kb kib kbyte kbytes ", KB, 1},
                                  {" m mb mib mbyte mbytes ", MB, 1},
                                  {" g gb gib gbyte gbytes ", GB, 1},
                                  {0}};
static const unit bandwidth_units[] = {
    {" m mb mbps mb/s mb/sec ", 1, 1e3}, {" g gb gbps gb/s gb/sec ", 1, 1},
    {" t tb tbps tb/s tb/sec ", 1e3, 1}, {" mibps mib/s ", MB, 1e9},
    {" gibps gib/s ", GB, 1e9},          {0}};
static const unit time_units[] = {
    {" ps ", 1, 1e3}, {" ns ", 1, 1}, {" us µs μs ", 1e3, 1}, {" ms ", 1e6, 1}, {0}};
static const unit frequency_units[] = {{" mhz ", 1, 1e3}, {" ghz ", 1, 1}, {0}};
static const unit length_units[] = {{" nm ", 1, 1}, {0}};
static const unit voltage_units[] = {{" mv ", 1, 1e3}, {" v ", 1, 1}, {0}};
static const unit temperature_units[] = {{" c °c degc ", 1, 1}, {0}};
static const unit duration_units[] = {{" ps ", 1, 1e9}, {" ns ", 1, 1e6},    {" us µs μs ", 1, 1e3},
                                      {" ms ", 1, 1},   {" s sec ", 1e3, 1}, {0}};
static const unit power_units[] = {{" uw µw μw ", 1, 1e3}, {" mw ", 1, 1}, {" w ", 1e3, 1}, {0}};
static const unit energy_units[] = {{" pj ", 1, 1e9}, {" nj ", 1, 1e6}, {" uj µj μj ", 1, 1e3},
                                    {" mj ", 1, 1},   {" j ", 1e3, 1},  {0}};
static const unit area_units[] = {{" mm2 mm² ", 1, 1}, {" cm2 cm² ", 100, 1}, {0}};
static const unit frame_rate_units[] = {{" fps hz ", 1, 1}, {0}};
static const unit fraction_units[] = {{" % ", 1, 100}, {0}};

static const struct {
    const unit *units;
    const char *bare_unit;
    double bare_multiplier;
    const char *example;
} quantities[] = {
    [NPU_QUANTITY_COUNT] = {no_units, "", 1, "a number such as 16"},
    [NPU_QUANTITY_CYCLES] = {cycle_units, "", 1, "a number of cycles such as 3"},
    [NPU_QUANTITY_SMALL_SIZE] = {size_units, "kB", KB, "a size such as 4kB"},
    [NPU_QUANTITY_LARGE_SIZE] = {size_units, "MB", MB, "a size such as 16MB or 512kB"},
    [NPU_QUANTITY_BANDWIDTH] = {bandwidth_units, "GBps", 1, "a bandwidth such as 25.6GBps"},
    [NPU_QUANTITY_TIME] = {time_units, "ns", 1, "a time such as 100ns"},
    [NPU_QUANTITY_FREQUENCY] = {frequency_units, "GHz", 1, "a frequency such as 1.7 or 800MHz"},
    [NPU_QUANTITY_LENGTH] = {length_units, "nm", 1, "a node such as 7nm"},
    [NPU_QUANTITY_VOLTAGE] = {voltage_units, "V", 1, "a voltage such as 0.75V"},
    [NPU_QUANTITY_TEMPERATURE] = {temperature_units, "C", 1, "a temperature such as 85C"},
    [NPU_QUANTITY_DURATION] = {duration_units, "ms", 1, "a time such as 2ms"},
    [NPU_QUANTITY_POWER] = {power_units, "mW", 1, "a power such as 500mW or 2W"},
    [NPU_QUANTITY_ENERGY] = {energy_units, "mJ", 1, "an energy such as 1.5mJ"},
    [NPU_QUANTITY_AREA] = {area_units, "mm2", 1, "an area such as 10mm2"},
    [NPU_QUANTITY_FRAME_RATE] = {frame_rate_units, "fps", 1, "a rate such as 30 or 30fps"},
    [NPU_QUANTITY_FRACTION] = {fraction_units, "", 1, "a fraction such as 0.3 or 30%"},
    [NPU_QUANTITY_SWITCH] = {no_units, "", 1, "on or off"},
};

/* Drops white space, the no-break kinds included. */
static npu_phrase without_spaces(const char *text)
{
    npu_phrase kept = {{0}};
    for (size_t length = 0; *text && length + 1 < sizeof kept.text;) {
        if (strncmp(text, "\xC2\xA0", 2) == 0)
            text += 2;
        else if (strncmp(text, "\xE2\x80\xAF", 3) == 0)
            text += 3;
        else if (strchr(" \t\r\n", *text))
            text++;
        else
            kept.text[length++] = *text++;
    }
    return kept;
}

static const unit *find_unit(const unit *units, const char *spelling)
{
    npu_phrase word = npu_phrase_of(" %s ", spelling);
    for (char *letter = word.text; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    for (; units->spellings; units++)
        if (strstr(units->spellings, word.text))
            return units;
    return NULL;
}

/* "Gb" and "gbit" say bits. "gb" is taken for someone not pressing shift. */
static bool says_bits(const char *spelling)
{
    if (!spelling[0] || !strchr("kKmMgGtT", spelling[0]) || spelling[1] != 'b')
        return false;
    bool capital = spelling[0] < 'a';
    return strncmp(spelling + 2, "it", 2) == 0 || (capital && spelling[2] != 'y');
}

static npu_status refuse_bits(const char *text, double number, char prefix, const char *per_second,
                              npu_error *err)
{
    char capital = (char)(prefix >= 'a' ? prefix - 'a' + 'A' : prefix);
    return npu_fail(
        err, NPU_ERR_INVALID,
        "'%s' says bits; write %s%cB%s if you mean bytes, or %s%cB%s for that many bits", text,
        npu_real_text(number).text, capital, per_second, npu_real_text(number / 8).text, capital,
        per_second);
}

npu_status npu_quantity_parse(double *value, npu_quantity quantity, const char *text,
                              npu_error *err)
{
    const unit *units = quantities[quantity].units;
    static const unit words[] = {{" off false no ", 0, 1}, {" on true yes ", 1, 1}, {0}};
    const unit *word =
        quantity == NPU_QUANTITY_SWITCH ? find_unit(words, without_spaces(text).text) : NULL;
    if (word) {
        *value = word->multiplier;
        return NPU_OK;
    }
    double number;
    const char *rest = npu_read_real(text, &number);
    npu_phrase spelling = without_spaces(rest ? rest : "");
    if (rest && !spelling.text[0]) {
        *value = number * quantities[quantity].bare_multiplier;
        return NPU_OK;
    }
    if ((units == size_units || units == bandwidth_units) && says_bits(spelling.text))
        return refuse_bits(text, number, spelling.text[0], units == size_units ? "" : "ps", err);
    const unit *found = rest ? find_unit(units, spelling.text) : NULL;
    if (!found)
        return npu_fail(err, NPU_ERR_INVALID, "found '%s'; expected %s%s", text,
                        quantities[quantity].example,
                        spelling.text[0] == ',' ? " (one value, with a point for decimals)" : "");
    *value = number * found->multiplier / found->divisor;
    return NPU_OK;
}

npu_phrase npu_quantity_text(npu_quantity quantity, double value)
{
    if (quantity == NPU_QUANTITY_SWITCH && (value == 0 || value == 1))
        return npu_phrase_of(value != 0 ? "on" : "off");
    if (quantities[quantity].units != size_units)
        return npu_phrase_of("%s%s", npu_real_text(value).text, quantities[quantity].bare_unit);
    if (value >= MB && fmod(value, MB) == 0)
        return npu_phrase_of("%sMB", npu_real_text(value / MB).text);
    return npu_phrase_of("%skB", npu_real_text(value / KB).text);
}

const char *npu_quantity_bare_unit(npu_quantity quantity)
{
    return quantities[quantity].bare_unit;
}

npu_phrase npu_bytes_text(double bytes)
{
    static const char *const names[] = {"B", "kB", "MB", "GB", "TB"};
    size_t name = 0;
    for (; bytes >= 999.5 && name + 1 < sizeof names / sizeof *names; name++)
        bytes /= KB;
    return npu_phrase_of("%.3g %s", bytes, names[name]);
}
