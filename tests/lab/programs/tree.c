/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A call tree whose three branches take 60, 25 and 15 percent, all in one shared leaf. */
#define KEPT __attribute__((noinline))

static volatile unsigned long sink;

KEPT static void burn(unsigned long steps)
{
    while (steps--)
        sink++;
}

/* Work after each call, so that none becomes a jump. */
KEPT static void inner(unsigned long steps)
{
    burn(steps);
    sink++;
}

KEPT static void sixty(void)
{
    inner(60000);
    sink++;
}

KEPT static void twenty_five(void)
{
    burn(25000);
    sink++;
}

/* With the name that C++ gives tree::fifteen(). */
KEPT static void fifteen(void) __asm__("_ZN4tree7fifteenEv");

static void fifteen(void)
{
    inner(15000);
    sink++;
}

int main(void)
{
    for (;;) {
        sixty();
        twenty_five();
        fifteen();
    }
}
