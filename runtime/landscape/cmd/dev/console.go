package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// console is the author's terminal, which the loop and the provider's log share.
type console struct {
	mu sync.Mutex
	to io.Writer
}

// say prints a message of `make dev` itself, which stands out from the log.
func (c *console) say(format string, args ...any) {
	c.print(time.Now().Format(time.TimeOnly) + " ==> " + fmt.Sprintf(format, args...))
}

func (c *console) print(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintln(c.to, line)
}
