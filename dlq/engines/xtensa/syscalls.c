/* newlib's system calls, served by QEMU's semihosting. */
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

static int simcall(int number, int first, int second, int third)
{
    register int a2 __asm__("a2") = number, a3 __asm__("a3") = first;
    register int a4 __asm__("a4") = second, a5 __asm__("a5") = third;
    __asm__ volatile("simcall 0" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
    return a2;
}

void _exit(int status)
{
    for (;;) simcall(1, status, 0, 0);
}
int _read_r(void *r, int fd, void *data, size_t size) { return simcall(3, fd, (int)data, size); }
int _write_r(void *r, int fd, const void *data, size_t size)
{
    return simcall(4, fd, (int)data, size);
}
int _close_r(void *r, int fd) { return simcall(6, fd, 0, 0); }
int _lseek_r(void *r, int fd, int offset, int whence) { return simcall(19, fd, offset, whence); }
int _fstat_r(void *r, int fd, struct stat *status) { return -1; }
int _isatty_r(void *r, int fd) { return 0; }
int _getpid_r(void *r) { return 1; }
int _kill_r(void *r, int pid, int signal) { _exit(128 + signal); }

/* QEMU hands the flags to Linux, which numbers them differently. */
int _open_r(void *r, const char *path, int flags, int mode)
{
    int host = (flags & O_ACCMODE) | (flags & O_CREAT ? 0100 : 0) | (flags & O_EXCL ? 0200 : 0) |
               (flags & O_TRUNC ? 01000 : 0) | (flags & O_APPEND ? 02000 : 0);
    return simcall(5, (int)path, host, mode);
}

void *_sbrk_r(void *r, ptrdiff_t size)
{
    extern char __heap_start[], __heap_end[];
    static char *top = __heap_start;
    if (size > __heap_end - top) return (void *)-1;
    return (top += size) - size;
}
