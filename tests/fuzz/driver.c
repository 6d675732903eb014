/*
 * Stands in for libFuzzer in an ordinary build, so that the targets keep working. It runs each file
 * named on the command line, then a fixed batch of changed copies and of random inputs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/rng.h"
#include "base/util.h"
#include "fuzz.h"

enum { SEED = 1, MAX_RANDOM_SIZE = 600, MAX_CHANGES = 8 };

__attribute__((weak)) int fuzz_runs = 2000;

static void read_sample(const char *path, struct buffer *sample)
{
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        perror(path);
        exit(1);
    }
    for (int c; (c = getc(file)) != EOF;) {
        *buffer_extend(sample, 1) = (uint8_t)c;
    }
    fclose(file);
}

/* Small values are the likeliest to be a version, a class or an attribute. */
static uint8_t random_byte(struct rng *rng)
{
    return (uint8_t)rng_below(rng, rng_chance(rng, 0.6) ? 4 : 256);
}

/* An allocation of the exact size lets the sanitizer see a read past the end. */
static void run(const struct buffer *input)
{
    uint8_t *exact = xmemdup(input->bytes, input->size);
    LLVMFuzzerTestOneInput(exact, input->size);
    free(exact);
}

static void change(struct rng *rng, struct buffer *input)
{
    for (uint64_t n = 1 + rng_below(rng, MAX_CHANGES); n > 0 && input->size > 0; n--) {
        size_t at = rng_below(rng, input->size);
        if (rng_chance(rng, 0.05)) {
            input->size = at;
        } else {
            input->bytes[at] =
                rng_chance(rng, 0.5) ? input->bytes[rng_below(rng, input->size)] : random_byte(rng);
        }
    }
}

int main(int argc, char **argv)
{
    size_t n_samples = (size_t)argc - 1;
    struct buffer *samples = xcalloc(n_samples, sizeof(*samples)), input = {0};
    for (size_t i = 0; i < n_samples; i++) {
        read_sample(argv[i + 1], &samples[i]);
        run(&samples[i]);
    }
    struct rng rng = {SEED};
    for (int i = 0; i < fuzz_runs; i++) {
        input.size = 0;
        if (n_samples > 0 && rng_chance(&rng, 0.8)) {
            const struct buffer *sample = &samples[rng_below(&rng, n_samples)];
            buffer_put(&input, sample->bytes, sample->size);
            change(&rng, &input);
        } else {
            for (uint64_t n = rng_below(&rng, MAX_RANDOM_SIZE); n > 0; n--) {
                *buffer_extend(&input, 1) = random_byte(&rng);
            }
        }
        run(&input);
    }
    printf("seed %d: %zu samples and %d more inputs passed\n", SEED, n_samples, fuzz_runs);
    for (size_t i = 0; i < n_samples; i++) {
        buffer_close(&samples[i]);
    }
    free(samples);
    buffer_close(&input);
    return 0;
}
