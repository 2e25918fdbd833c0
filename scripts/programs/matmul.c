/* An integer matrix product on the control core, for the benchmark. It prints a checksum. */
#include <stdint.h>
#include <stdio.h>

enum { SIZE = 192, ROUNDS = 4 };

static uint32_t a[SIZE][SIZE], b[SIZE][SIZE], c[SIZE][SIZE];

static void multiply(void)
{
    for (int i = 0; i < SIZE; i++) {
        for (int j = 0; j < SIZE; j++) {
            uint32_t sum = c[i][j];
            for (int k = 0; k < SIZE; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
    }
}

int main(void)
{
    uint32_t state = 1;
    for (int i = 0; i < SIZE * SIZE; i++) {
        a[i / SIZE][i % SIZE] = state = state * 1664525 + 1013904223;
        b[i % SIZE][i / SIZE] = state >> 16;
    }
    for (int round = 0; round < ROUNDS; round++)
        multiply();
    for (int i = 0; i < SIZE * SIZE; i++)
        state = state * 31 + c[i / SIZE][i % SIZE];
    printf("%08x\n", state);
    return 0;
}
