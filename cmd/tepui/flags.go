package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tepuidb/tepui/server/testcontrol"
)

// flags is a command's flags and its positional arguments, in any order.
type flags struct {
	*flag.FlagSet
	// operands names the positional arguments, such as "TABLE KEY".
	operands, about string
}

func newFlags(name, operands, about string) *flags {
	f := &flags{flag.NewFlagSet("tepui "+name, flag.ContinueOnError), operands, about}
	f.SetOutput(io.Discard)
	return f
}

// parse returns the positional arguments, of which there are as many as named.
func (f *flags) parse(args []string) (operands []string, err error) {
	for {
		if err := f.Parse(args); errors.Is(err, flag.ErrHelp) {
			f.printHelp()
			return nil, err
		} else if err != nil {
			return nil, usagef("%v; see %s --help", err, f.Name())
		}
		if f.NArg() == 0 {
			break
		}
		operands, args = append(operands, f.Arg(0)), f.Args()[1:]
	}
	if wanted := strings.Fields(f.operands); len(operands) > len(wanted) {
		return nil, usagef("unexpected argument %q; see %s --help", operands[len(wanted)], f.Name())
	} else if len(operands) < len(wanted) {
		return nil, usagef("%s is missing; see %s --help", wanted[len(operands)], f.Name())
	}
	return operands, nil
}

func (f *flags) printHelp() {
	fmt.Printf("Usage: %s [flags]\n\n%s\n", strings.TrimSpace(f.Name()+" "+f.operands), f.about)
	heading := "\nFlags (one dash works too):\n"
	f.VisitAll(func(one *flag.Flag) {
		value, usage := flag.UnquoteUsage(one)
		if one.DefValue != "" && one.DefValue != "false" && one.DefValue != "0" {
			usage += " (default " + one.DefValue + ")"
		}
		fmt.Printf("%s  %s\n        %s\n", heading, strings.TrimSpace("--"+one.Name+" "+value), usage)
		heading = ""
	})
}

// given reports whether the command line has a flag.
func (f *flags) given(name string) (found bool) {
	f.Visit(func(one *flag.Flag) { found = found || one.Name == name })
	return found
}

func sentence(summary string) string { return strings.ToUpper(summary[:1]) + summary[1:] + "." }

// size is a flag such as 256MiB.
type size struct{ bytes *int64 }

func (f *flags) sizeVar(bytes *int64, name string, value int64, usage string) {
	*bytes = value
	f.Var(size{bytes}, name, usage)
}

func (s size) String() string {
	if s.bytes == nil || *s.bytes == 0 {
		return ""
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s.bytes)))
}

func (s size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("want a size such as 256MiB")
	}
	*s.bytes = int64(bytes)
	return nil
}

// credentialsVar adds --credentials, which the environment can give too.
func (f *flags) credentialsVar(dir *string, usage string) {
	f.StringVar(dir, "credentials", "", usage+" (default: $TEPUI_CREDENTIALS)")
	*dir = os.Getenv("TEPUI_CREDENTIALS")
}

// lifetimeVar adds a flag that takes days too.
func (f *flags) lifetimeVar(lifetime *time.Duration, usage string) {
	f.Func("lifetime", usage, func(text string) error {
		if err := (*testcontrol.Duration)(lifetime).UnmarshalText([]byte(text)); err != nil || *lifetime > 0 {
			return err
		}
		return usagef("it must be positive")
	})
}
