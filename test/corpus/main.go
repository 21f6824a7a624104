// Command corpus installs each chart of a folder, changes a value and deletes it, first under Helm and then under a
// provider. It prints a table, and fails if Helm succeeds at a step at which spr does not.
//
// A chart is a sub-folder or a .tgz file, with its subcharts in charts/. Both tools use its default values and wait for
// readiness, on a landscape where no pods run. The change adds an annotation to every empty podAnnotations, or else repeats
// one default. rule.go has what spr must do. Charts run side by side unless they have objects outside their namespace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

type options struct {
	dir      string
	only     *regexp.Regexp
	parallel int
	// timeout is the limit for one step under one tool.
	timeout time.Duration
}

func main() {
	opts := options{only: regexp.MustCompile("")}
	flag.StringVar(&opts.dir, "charts", "", "folder that has a sub-folder or a .tgz file for each chart")
	flag.TextVar(opts.only, "only", regexp.MustCompile(""), "regular expression for the names of the charts to run")
	flag.IntVar(&opts.parallel, "parallel", 3, "how many charts to run at once")
	flag.DurationVar(&opts.timeout, "timeout", time.Minute, "how long one step may take")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opts, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options, out, progress io.Writer) (err error) {
	if opts.dir == "" || opts.parallel < 1 {
		return errors.New("-charts must name a folder, and -parallel must be at least 1")
	}
	charts, err := findCharts(opts.dir, opts.only)
	if err != nil {
		return err
	}
	r, err := startRunner(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	rows, err := r.compareAll(ctx, charts, progress)
	return errors.Join(err, report(out, rows))
}
