// Answers a `stat` that seccomp has trapped, by opening the file, so that Landlock decides whether it may be seen.
// It has no rights of its own: code that replaces it learns nothing more. After a change, run scripts/build-stat-handler.
//
// It can interrupt any C code on any thread, so it is one function that calls no library and has no data.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define INLINE static inline __attribute__((always_inline))

// Makes a system call, and returns its result or the negated error.
INLINE long call(long number, long first, long second, long third) {
#if defined(__x86_64__)
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return result;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

// Describes something that cannot be opened by its type alone.
INLINE long only_type(struct stat *status, mode_t mode) {
    volatile char *bytes = (volatile char *)status;  // Or the compiler would call memset.
    for (unsigned long at = 0; at < sizeof *status; at++)
        bytes[at] = 0;
    status->st_mode = mode;
    return 0;
}

INLINE long stat_at(long folder, const char *path, struct stat *status, long flags) {
    if ((flags & AT_EMPTY_PATH) && (!path || !*path))  // Some versions of glibc write `fstat` so.
        return call(SYS_fstat, folder, (long)status, 0);
    long how = O_RDONLY | O_NONBLOCK | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    long file = call(SYS_openat, folder, (long)path, how);
    if (file >= 0) {
        long result = call(SYS_fstat, file, (long)status, 0);
        call(SYS_close, file, 0, 0);
        return result;
    }
    if (file == -ELOOP && (flags & AT_SYMLINK_NOFOLLOW))
        return only_type(status, S_IFLNK | 0777);
    if (file != -EACCES)
        return file;
    // Resolving a path looks at each folder on the way. For a file, the kernel says ENOTDIR before it asks Landlock.
    if (call(SYS_openat, folder, (long)path, how | O_DIRECTORY) == -EACCES)
        return only_type(status, S_IFDIR | 0755);
    return -ENOENT;
}

void on_trap(int signal, siginfo_t *trap, ucontext_t *context) {
#if defined(__x86_64__)
    greg_t *saved = context->uc_mcontext.gregs;
    long folder = saved[REG_RDI], path = saved[REG_RSI], status = saved[REG_RDX], flags = saved[REG_R10];
    if (trap->si_syscall != SYS_newfstatat) {  // `stat` and `lstat` take no folder and no flags.
        status = path, path = folder, folder = AT_FDCWD;
        flags = trap->si_syscall == SYS_lstat ? AT_SYMLINK_NOFOLLOW : 0;
    }
    saved[REG_RAX] = stat_at(folder, (const char *)path, (struct stat *)status, flags);
#else
    unsigned long long *saved = context->uc_mcontext.regs;
    saved[0] = stat_at(saved[0], (const char *)saved[1], (struct stat *)saved[2], saved[3]);
#endif
}
