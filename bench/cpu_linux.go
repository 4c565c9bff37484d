package main

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime reads a process's CPU clock, which is exact where /proc counts in
// hundredths of a second.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	// This is the id that clock_getcpuclockid(3) returns.
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
