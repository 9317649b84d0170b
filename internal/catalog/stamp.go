package catalog

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eventreplay/replay/internal/retry"
)

// The longest time during which a file system gives two writes the same timestamp.
const (
	// fineGranularity applies to a timestamp with a fraction of a second. It is twice the longest tick of the kernel's clock.
	fineGranularity = 20 * time.Millisecond
	// coarseGranularity applies to any other. FAT rounds to 2 s.
	coarseGranularity = 2*time.Second + fineGranularity
)

// fileStamp identifies the content of a local file. Unlike the modification time, no program can reset changedAt.
type fileStamp struct {
	inode                 uint64
	modifiedAt, changedAt int64 // in Unix nanoseconds
}

func readFileStamp(path string) (stamp fileStamp, ok bool) {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return stamp, false
	}
	return fileStamp{inode: info.Ino, modifiedAt: info.Mtim.Nano(), changedAt: info.Ctim.Nano()}, true
}

// computeUnstableDuration returns for how long after now a write could leave the stamp unchanged.
func (s fileStamp) computeUnstableDuration(now time.Time) time.Duration {
	granularity := fineGranularity
	if s.changedAt%int64(time.Second) == 0 {
		granularity = coarseGranularity
	}
	return time.Unix(0, s.changedAt).Add(granularity).Sub(now)
}

// waitUntilStable reports whether any later write changes the stamp. It waits at most fineGranularity for that.
func (s fileStamp) waitUntilStable(ctx context.Context) bool {
	remaining := s.computeUnstableDuration(time.Now())
	if remaining <= 0 {
		return true
	}
	return remaining <= fineGranularity && retry.Sleep(ctx, remaining) == nil
}
