/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/terminal.h"

#include "decode/top/page.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50
#define KEY_REDRAW      '\f'

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};

static const struct {
    short foreground, background; /* -1 is the terminal's own. */
    attr_t with_colour, without_colour;
} looks[STYLE_COUNT] = {
    [STYLE_USER] = {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
    [STYLE_KERNEL] = {COLOR_YELLOW, -1, A_NORMAL, A_NORMAL},
    [STYLE_XEN] = {COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL},
    [STYLE_PLAIN] = {-1, -1, A_NORMAL, A_NORMAL},
    [STYLE_STRONG] = {-1, -1, A_BOLD, A_BOLD},
    [STYLE_WARNING] = {COLOR_RED, -1, A_BOLD, A_BOLD},
    [STYLE_HEADING] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE},
    [STYLE_SORTED] = {COLOR_BLACK, COLOR_WHITE, A_NORMAL, A_UNDERLINE | A_BOLD},
    [STYLE_SELECTED] = {-1, -1, A_REVERSE, A_REVERSE},
};

static SCREEN *screen;
static bool has_colour;

/* The handler is reset on entry, so the signal then does what it would have. */
static void restore_and_die(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): nothing is left to lose. */
    endwin();
    raise(number);
}

static void handle_crashes(void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};

    for (size_t i = 0; i < G_N_ELEMENTS(crash_signals); i++)
        sigaction(crash_signals[i], &action, nullptr);
}

static void start_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");

    has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                 use_default_colors() == OK;
    for (int style = 0; has_colour && style < STYLE_COUNT; style++)
        init_pair((short)(style + 1), looks[style].foreground, looks[style].background);
}

/* Most terminals send these whatever TERM says, and for keys typed while top starts. */
static void define_common_keys(void)
{
    static const struct {
        const char *bytes;
        int key;
    } keys[] = {
        {"\033[A", KEY_UP},     {"\033[B", KEY_DOWN},   {"\033[C", KEY_RIGHT}, {"\033[D", KEY_LEFT},
        {"\033[H", KEY_HOME},   {"\033[F", KEY_END},    {"\033[1~", KEY_HOME}, {"\033[4~", KEY_END},
        {"\033[5~", KEY_PPAGE}, {"\033[6~", KEY_NPAGE},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (key_defined(keys[i].bytes) == 0)
            define_key(keys[i].bytes, keys[i].key);
    }
}

bool terminal_open(GError **error)
{
    const char *name = g_getenv("TERM");

    setlocale(LC_CTYPE, "");
    screen = newterm(nullptr, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        terminal_close();
        return failure(error,
                       "the terminal type '%s' is not known here, or cannot place text; set TERM "
                       "to one such as xterm, or add -b for a plain snapshot",
                       name ? name : "");
    }
    handle_crashes(restore_and_die);
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    define_common_keys();
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    start_colour();
    return true;
}

static void put_text(unsigned line, unsigned column, enum style style, const char *text)
{
    attr_set(has_colour ? looks[style].with_colour : looks[style].without_colour,
             (short)(has_colour ? style + 1 : 0), nullptr);
    mvaddstr((int)line, (int)column, text);
}

void terminal_draw(struct browser *browser)
{
    const struct canvas canvas = {
        .width = COLS,
        .height = LINES,
        .is_ascii = !g_str_equal(nl_langinfo(CODESET), "UTF-8"),
        .has_colour = has_colour,
        .put = put_text,
    };

    erase();
    page_draw(browser, &canvas);
    refresh();
}

/* A key that the terminal's description lacks must not pass for Esc and some letters. */
static int read_escape(void)
{
    int next = getch();

    if (next != '[' && next != 'O') {
        if (next != ERR)
            ungetch(next);
        return PRESS_ESCAPE;
    }
    do
        next = getch();
    while (next >= ' ' && next < '@');
    return 0;
}

/* Yields 0 for a key without a meaning. */
static int press_of(int key)
{
    static const int presses[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_ENTER, PRESS_ENTER},
        {'\r', PRESS_ENTER},      {'\n', PRESS_ENTER},        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {'\b', PRESS_BACKSPACE},  {0x7f, PRESS_BACKSPACE},    {KEY_F(1), '?'},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(presses); i++) {
        if (key == presses[i][0])
            return presses[i][1];
    }
    return key == PRESS_ESCAPE ? read_escape() : key <= UCHAR_MAX ? key : 0;
}

void terminal_read_keys(struct browser *browser)
{
    for (int key; !browser->is_done && (key = getch()) != ERR;) {
        const int press = press_of(key);

        if (press == KEY_REDRAW)
            clearok(curscr, TRUE);
        else if (press)
            browser_press(browser, press);
    }
}

void terminal_resize(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resizeterm(size.ws_row, size.ws_col);
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    handle_crashes(SIG_DFL);
    delscreen(g_steal_pointer(&screen));
}
