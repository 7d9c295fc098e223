package rig

import (
	"time"

	"github.com/prometheus/procfs"
)

// CPU returns the time that the program and its children have used so far. It needs Linux.
func (p *Process) CPU() time.Duration {
	const tick = 10 * time.Millisecond
	all, _ := procfs.AllProcs() // none where there is no /proc
	var ticks int
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.Session == p.cmd.Process.Pid {
			ticks += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
		}
	}
	return time.Duration(ticks) * tick
}

// PeakMemory returns the most bytes that the program has had resident. It needs Linux.
func (p *Process) PeakMemory() (uint64, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return status.VmHWM, err
}
