package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spr/spr/runtime/internal/status/text"
)

// shownFrames is how much of a recovered panic's stack is shown.
const shownFrames = 3

// logView shows the output of one process, with its JSON log as short lines.
type logView struct {
	out     *console
	partial []byte
	// failures are the errors since the last entry of another kind. A retry repeats them.
	failures []string
}

func (v *logView) Write(data []byte) (int, error) {
	v.partial = append(v.partial, data...)
	for {
		line, rest, complete := bytes.Cut(v.partial, []byte("\n"))
		if !complete {
			return len(data), nil
		}
		v.partial = rest
		v.show(line)
	}
}

func (v *logView) show(line []byte) {
	var entry logEntry
	var fields logFields
	if json.Unmarshal(line, &entry) != nil || json.Unmarshal(line, &fields) != nil || entry.Level == "" {
		v.out.print(string(line)) // It is a crash's, or the author's own print.
		return
	}
	short := entry.describe(fields)
	switch {
	case entry.Level == "INFO" && routine.MatchString(entry.Message), slices.Contains(v.failures, short):
		return
	case entry.Level == "ERROR":
		v.failures = append(v.failures, short)
	default:
		v.failures = nil
	}
	v.out.print(entry.Time.Local().Format(time.TimeOnly) + " " + short)
}

// logEntry has the fields that have a place of their own in a line.
type logEntry struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"msg"`
}

var (
	// routine is what every start and stop logs.
	routine = regexp.MustCompile(`^(Starting (EventSource|Controller|workers)|starting server|healthz check failed|shutting down server|Stopping and waiting for .*|` +
		`Shutdown signal received, .*|All workers finished|Wait completed, .*|Requesting access to the onboarding cluster|Installed the CRDs and .*)$`)
	// unsaid are the fields that are the same on every line, or say nothing to a reader.
	unsaid = []string{"time", "level", "msg", "provider", "environment", "logger", "controller", "controllerGroup", "reconcileID"}

	stackFrame = regexp.MustCompile(`\n\t(.+:\d+)`)
)

func (e logEntry) describe(fields logFields) string {
	// The field that is named after the kind repeats the object's name.
	for _, key := range append(unsaid, fields.take("controllerKind")) {
		delete(fields, key)
	}
	var words []string
	if e.Level != "INFO" {
		words = append(words, e.Level)
	}
	if fields["name"] != nil {
		words = append(words, text.Name(fields.take("namespace"), fields.take("name"))+":")
	}
	if fields["reason"] != nil {
		e.Message += " (" + fields.take("reason") + ")"
	}
	sentence := []string{e.Message, fields.take("message"), fields.take("err")}
	words = append(words, strings.Join(slices.DeleteFunc(sentence, func(s string) bool { return s == "" }), ": "))
	stack := fields.take("stack")
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		words = append(words, key+"="+fields.take(key))
	}
	return strings.Join(words, " ") + origin(stack)
}

// logFields are all the fields of an entry.
type logFields map[string]json.RawMessage

// take removes a field, and returns it as text.
func (f logFields) take(key string) string {
	value := string(f[key])
	_ = json.Unmarshal(f[key], &value) // A value that is not a string stays JSON.
	delete(f, key)
	return value
}

// origin returns a line for each of the first places in a stack, from where it panicked.
func origin(stack string) (lines string) {
	if _, below, found := strings.Cut(stack, "runtime/panic.go:"); found {
		stack = below
	}
	for _, frame := range stackFrame.FindAllStringSubmatch(stack, shownFrames) {
		lines += "\n    at " + frame[1]
	}
	return lines
}
