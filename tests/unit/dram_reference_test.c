/* The DRAM controller against DRAMsim3 and Ramulator, on the access patterns of
 * $GPNPU_SHARED/reference/dram_rows.csv, if that is there, and of
 * tests/fixtures/dram_ramulator2.csv. It prints a row for each. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/math.h"
#include "mem/dram_controller.h"

enum { CASES = 80, WARM_UP = 4096, MOST_CAPPED = 64 };

typedef struct {
    char config[32], pattern[32];
    long cap, accesses;                /* a cap on reads in flight of 0 is none */
    double fraction[2], latency_ns[2]; /* the lowest and the highest */
} reference_case;

typedef struct {
    uint64_t address;
    bool write;
} dram_access;

static uint64_t splitmix64(uint64_t i)
{
    uint64_t z = (i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

static uint64_t number_after(const char *text, const char *word)
{
    return strtoull(strstr(text, word) + strlen(word), NULL, 10);
}

static dram_access access_of(const char *pattern, uint64_t i)
{
    const uint64_t span = 1 << 29;
    bool write = strstr(pattern, "write") != NULL;
    if (strstr(pattern, "seq_"))
        return (dram_access){64 * i, write};
    const char *word = strstr(pattern, "mix")   ? "mix50_"
                       : strstr(pattern, "run") ? "run"
                       : write                  ? "write_"
                                                : "read_";
    uint64_t bytes = number_after(pattern, word), piece = 64 * i / bytes, within = 64 * i % bytes;
    if (strstr(pattern, "mix")) {
        uint64_t apart = strstr(pattern, "samebank") ? 268435456 : 268484608;
        return (dram_access){piece / 2 * bytes + within + piece % 2 * apart, piece % 2};
    }
    if (strstr(pattern, "run"))
        return (dram_access){(piece * number_after(pattern, "stride") + within) % span, false};
    return (dram_access){splitmix64(piece) % (span / bytes) * bytes + within, write};
}

typedef struct {
    double fraction, latency_ns;
} figures;

/* Accesses are offered in order, at most one a clock. */
static figures measure(const reference_case *c, npu_dram_controller *controller)
{
    const npu_dram *device = &controller->device;
    int64_t ends[MOST_CAPPED], first = 0, last = 0, waited = 0;
    long offered = 0, served = 0, landed = 0;
    /* A place for each request in the controller; it is free if it is done at 0. */
    int64_t done[2 * NPU_MAX_DRAM_QUEUE + 1] = {0}, entered[NPU_COUNT(done)] = {0};
    npu_dram_tally tally = NPU_DRAM_NOTHING_DONE;
    dram_access next = access_of(c->pattern, 0);
    for (int64_t now = 0; served < WARM_UP + c->accesses; now++) {
        npu_dram_run(controller, now);
        size_t place = 0;
        if (tally.served > served) {
            while (!done[place] || done[place] == NPU_NEVER)
                place++;
            last = ends[served++ % MOST_CAPPED] = done[place];
            first = served == WARM_UP ? last : first;
            waited += served > WARM_UP ? last - entered[place] : 0;
            done[place] = 0;
        }
        while (c->cap && landed < served && ends[landed % MOST_CAPPED] <= now)
            landed++;
        if (c->cap && offered - landed == c->cap)
            continue;
        while (done[place])
            place++;
        entered[place] = now;
        npu_dram_requests one = {next.address, 1, next.write, &done[place], &tally};
        if (npu_dram_feed(controller, &one, &entered[place], now + 1))
            next = access_of(c->pattern, (uint64_t)++offered);
    }
    double clock_ns =
        1e3 * (double)device->burst_length / (double)(device->mtps * device->burst_clocks);
    return (figures){(double)(c->accesses * controller->bursts * device->burst_clocks) /
                         (double)(last - first),
                     (double)waited / (double)c->accesses * clock_ns};
}

static void widen(double range[2], const char *text)
{
    double value = strtod(text, NULL);
    range[0] = range[1] == 0 ? value : fmin(range[0], value);
    range[1] = fmax(range[1], value);
}

static size_t read_cases(reference_case cases[CASES + 1], FILE *file)
{
    size_t count = 0;
    char line[512];
    for (bool header = true; count <= CASES && fgets(line, sizeof line, file); header = false) {
        char *rest = line;
        const char *field[7];
        for (size_t i = 0; i < NPU_COUNT(field); i++)
            field[i] = rest ? strsep(&rest, ",") : "";
        if (header)
            continue;
        reference_case *c = cases;
        while (c < cases + count &&
               (strcmp(c->config, field[0]) != 0 || strcmp(c->pattern, field[2]) != 0))
            c++;
        count += c == cases + count;
        snprintf(c->config, sizeof c->config, "%s", field[0]);
        snprintf(c->pattern, sizeof c->pattern, "%s", field[2]);
        c->cap = strtol(field[3], NULL, 10);
        widen(c->fraction, field[4]);
        widen(c->latency_ns, field[5]);
        c->accesses = strtol(field[6], NULL, 10);
    }
    return count;
}

/* Those that docs/dram.md owns up to. Their bounds only keep them from getting worse. */
static bool is_known_miss(const reference_case *c)
{
    static const char misses[] =
        " lpddr5-6400:mix50_64B_samebank lpddr5-6400:run64_stride4160 lpddr5-6400:rand_read_64B"
        " lpddr5-6400:rand_read_256B lpddr5-6400:rand_write_64B lpddr5-6400:seq_read_q1"
        " lpddr5-6400:rand_read_64B_q16 lpddr5x-8533:mix50_64B_samebank hbm2e:mix50_64B"
        " hbm2e:mix50_64B_samebank hbm2e:run256_stride4160 hbm3:mix50_64B hbm3:mix50_64B_samebank"
        " hbm3:rand_write_64B ";
    return strstr(misses, npu_phrase_of(" %s:%s ", c->config, c->pattern).text);
}

static bool check_case(const reference_case *c)
{
    static npu_dram_controller controller;
    bool is_older = strstr(c->config, "ddr4");
    const char *preset = !is_older                     ? c->config
                         : strstr(c->config, "lpddr4") ? "lpddr4-3200"
                                                       : "ddr4-2400";
    controller = (npu_dram_controller){0};
    npu_dram device = *npu_dram_preset(preset);
    /* The older simulators ran with a whole row in one bank group, and Ramulator 2 with our map. */
    if (is_older)
        device.group_interleave_bytes = device.row_bytes;
    npu_dram_controller_init(&controller, &device, 0, 0);
    figures ours = measure(c, &controller);
    printf("| %s | `%s` | %.3f | %.3f to %.3f |", preset, c->pattern, ours.fraction, c->fraction[0],
           c->fraction[1]);
    bool within = ours.fraction >= c->fraction[0] - 0.03 && ours.fraction <= c->fraction[1] + 0.03;
    if (c->cap) {
        printf(" %.1f | %.1f to %.1f |", ours.latency_ns, c->latency_ns[0], c->latency_ns[1]);
        within &=
            ours.latency_ns >= 0.9 * c->latency_ns[0] && ours.latency_ns <= 1.1 * c->latency_ns[1];
    } else {
        printf(" | |");
    }
    printf("%s\n", within ? "" : " OUT OF RANGE");
    return is_known_miss(c) ? !within && fabs(ours.fraction - c->fraction[0]) < 0.16 : within;
}

/* Of those that are out of range, or -1 if there is no such file. */
static int count_misses(const char *variable, const char *usual_folder, const char *name,
                        size_t expected)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv(variable) ? getenv(variable) : usual_folder, name);
    FILE *file = fopen(path, "r");
    if (!file) {
        printf("there is no %s\n", path);
        return -1;
    }
    reference_case cases[CASES + 1] = {0};
    size_t count = read_cases(cases, file);
    fclose(file);
    int misses = count != expected;
    for (size_t i = 0; i < count; i++)
        misses += !check_case(&cases[i]);
    return misses;
}

int main(void)
{
    int newer = count_misses("srcdir", ".", "tests/fixtures/dram_ramulator2.csv", CASES);
    int older = count_misses("GPNPU_SHARED", "../shared", "reference/dram_rows.csv", CASES / 2);
    return newer || older > 0;
}
