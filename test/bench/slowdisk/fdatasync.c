// Preloaded into Redis, this adds DELAY_MICROSECONDS to each sync of the append-only file.
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int descriptor) {
	usleep(DELAY_MICROSECONDS);
	return syscall(SYS_fdatasync, descriptor);
}
