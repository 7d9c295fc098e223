package routing

import (
	"context"
	"sync/atomic"
	"time"
)

// deadlines lets calls that begin together share a context, as a timer for each costs more than a simple hook does.
type deadlines struct {
	latest atomic.Pointer[deadline]
}

type deadline struct {
	parent, ctx context.Context
	sharedUntil time.Time
}

// sharedFor is the most by which a call's time can be too long.
const sharedFor = 5 * time.Millisecond

// after returns a context that ends with its parent, or after a time-out.
func (d *deadlines) after(parent context.Context, timeout time.Duration) context.Context {
	now := time.Now()
	if latest := d.latest.Load(); latest != nil && latest.parent == parent && now.Before(latest.sharedUntil) {
		return latest.ctx
	}
	ctx, cancel := context.WithTimeout(parent, timeout+sharedFor)
	// No one call may cancel it for the others, so it lasts until its time is up.
	context.AfterFunc(ctx, cancel)
	d.latest.Store(&deadline{parent, ctx, now.Add(sharedFor)})
	return ctx
}
