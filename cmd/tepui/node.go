package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tepuidb/tepui/server/control"
)

func runStatus(ctx context.Context, args []string) error {
	f := newOperatorFlags("status", "", "Lists the nodes, dead ones too, with their roles and what they carry.")
	asJSON := f.Bool("json", false, "print JSON")
	return f.call(ctx, args, func(ctx context.Context, client *control.Client, _ []string) error {
		cluster, err := client.Status(ctx)
		if err != nil {
			return err
		}
		return show(cluster, *asJSON, describeStatus)
	})
}

func describeStatus(out io.Writer, cluster *control.Status) {
	fmt.Fprintln(out, "NODE\tADDRESS\tSTATE\tROLES\tPID\tSERVER\tTABLETS\tBYTES\tMEMTABLES\tLOAD")
	for _, n := range cluster.Nodes {
		state, figures := "serving", fmt.Sprintf("%d\t%s\t%s\t%.2f", n.Tablets, bytesText(n.Bytes), bytesText(n.MemtableBytes), n.Load)
		switch {
		case !n.Alive:
			state, figures = "dead", "-\t-\t-\t-"
		case n.Error != "":
			state, figures = "silent", "-\t-\t-\t-"
		case n.Draining && n.Tablets > 0:
			state = "draining"
		case n.Draining:
			state = "drained"
		}
		var roles []string
		for i, has := range []bool{n.Voter, n.Leader, n.Master} {
			if has {
				roles = append(roles, []string{"voter", "leader", "master"}[i])
			}
		}
		pid := "-"
		if n.PID != 0 {
			pid = fmt.Sprint(n.PID)
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", n.ID, n.Address, state, cmp.Or(strings.Join(roles, ","), "-"), pid, cmp.Or(n.Server, "-"), figures)
	}
}

func runNodeCommand(ctx context.Context, args []string) error {
	const about = "NODE is an id or an address that \"tepui status\" shows."
	verb := func(name, summary, detail string, do func(*control.Client, context.Context, string) error) command {
		return command{name, summary, action("node "+name, "NODE", detail+"\n"+about, do)}
	}
	return dispatch(ctx, "tepui node", about, []command{
		verb("drain", "move all tablets off a node",
			"Returns once other nodes serve all of the node's tablets. It takes no more until it is undrained.", (*control.Client).Drain),
		verb("undrain", "let a node take tablets again",
			"Lets a drained or removed node take tablets, and vote, again.", (*control.Client).Undrain),
		verb("remove", "take a node, alive or dead, out of the fleet",
			"Drains the node and takes its vote away. It can then be stopped for good.", (*control.Client).Remove),
	}, args)
}

func runHealth(ctx context.Context, args []string) error {
	f := newOperatorFlags("health", "", "Exits with status 0 if the server's /healthz answers 200, and otherwise with 1.")
	f.timeout = 5 * time.Second
	f.Lookup("timeout").DefValue = f.timeout.String()
	return f.call(ctx, args, func(ctx context.Context, client *control.Client, _ []string) error {
		if err := client.Health(ctx); err != nil {
			return fmt.Errorf("unhealthy: %w", err)
		}
		fmt.Println("ok")
		return nil
	})
}
