package text

import (
	"index/suffixarray"
	"strings"
	"sync"
)

const (
	hidden = "[hidden]"
	// shortest is the minimum length of a value to hide. A shorter value is likely to be a common word.
	shortest = 6
)

// Concealer hides values in messages that others wrote. A message may quote a value in part or escaped, so any piece of a
// value is hidden.
type Concealer struct {
	// Piece is the length of the pieces.
	Piece int

	mu    sync.Mutex
	short []string
	long  []byte
	// index is built for the first message, because most reconciles have none.
	index *suffixarray.Index
}

// Add adds a value to hide.
func (c *Concealer) Add(value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value = strings.Join(strings.Fields(value), " ")
	switch {
	case len(value) >= c.Piece:
		c.long, c.index = append(append(c.long, value...), 0), nil
	case len(value) >= shortest:
		c.short = append(c.short, value)
	}
}

// Hide replaces each part of message that comes from a value with "[hidden]".
func (c *Concealer) Hide(message string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.long) > 0 && len(message) >= c.Piece {
		message = c.hidePieces(message)
	}
	for _, value := range c.short {
		message = strings.ReplaceAll(message, value, hidden)
	}
	return message
}

func (c *Concealer) hidePieces(message string) string {
	if c.index == nil {
		c.index = suffixarray.New(c.long)
	}
	var out strings.Builder
	data, end := []byte(message), -1
	for i, b := range data {
		if i+c.Piece <= len(data) && b != ' ' && data[i+c.Piece-1] != ' ' && len(c.index.Lookup(data[i:i+c.Piece], 1)) > 0 {
			if i > end {
				out.WriteString(hidden)
			}
			end = i + c.Piece
		}
		if i >= end {
			out.WriteByte(b)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}
