package main

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// One save can be several events, and a checkout is many. They are over after
// quietTime with none, or else after longestBurst: a log in the folder is never quiet.
const quietTime, longestBurst = 100 * time.Millisecond, 2 * time.Second

// watcher says when the sources may have changed. Only their content says whether
// they have, so it does not matter how an editor saves, or if events are lost.
type watcher struct {
	stirred chan struct{}

	events *fsnotify.Watcher
	out    *console
	warned sync.Once
}

// newWatcher does not fail: without it, the landscape is still of use.
func newWatcher(out *console) *watcher {
	w := &watcher{stirred: make(chan struct{}, 1), out: out}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		w.warn(err)
		return w
	}
	w.events = events
	go w.gather()
	return w
}

func (w *watcher) close() {
	if w.events != nil {
		_ = w.events.Close() // There is nothing to save.
	}
}

func (w *watcher) warn(err error) {
	w.warned.Do(func() {
		w.out.say("Saves may go unnoticed, as not all files can be watched: %v. Raise the system's limit (on Linux, fs.inotify.max_user_*), and start again.", err)
	})
}

// read returns the sources as they are, and watches every folder that may have some.
func (w *watcher) read() sources {
	return readSources(func(dir string) {
		if w.events == nil {
			return
		}
		if err := w.events.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			w.warn(err)
		}
	})
}

func (w *watcher) gather() {
	var over <-chan time.Time
	var began time.Time
	for {
		open := true
		select {
		case _, open = <-w.events.Events:
		case _, open = <-w.events.Errors: // Events were lost.
		case <-over:
			over = nil
			w.stir()
			continue
		}
		if !open {
			return
		}
		if over == nil {
			began = time.Now()
		}
		over = time.After(min(quietTime, longestBurst-time.Since(began)))
	}
}

// stir asks for a look at the sources.
func (w *watcher) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}
