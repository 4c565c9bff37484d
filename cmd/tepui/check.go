package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tepuidb/tepui/server/check"
)

func runCheck(ctx context.Context, args []string) error {
	f := newFlags("check", "", "Verifies every checksum of a stopped server's or cluster's data directory and its store.\nIt changes nothing, names each damaged file, and exits with status 1 if there is one.")
	dir := f.String("data-dir", defaultDataDir, "check this `directory`")
	if _, err := f.parse(args); err != nil {
		return err
	}
	report, err := check.Directory(ctx, *dir)
	if err != nil {
		return err
	}
	for _, damage := range report.Damage {
		fmt.Println(damage)
	}
	fmt.Printf("checked: nodes %d, commit logs %d, SSTables %d (%s of data)\n",
		report.Nodes, report.Logs, report.SSTables, humanize.IBytes(uint64(report.SSTableBytes)))
	if report.UnreadLogs > 0 {
		fmt.Printf("not checked: commit logs in object storage %d\n", report.UnreadLogs)
	}
	if len(report.Damage) > 0 {
		return fmt.Errorf("%s has damaged files: %d", *dir, len(report.Damage))
	}
	fmt.Println("no damage found")
	return nil
}
