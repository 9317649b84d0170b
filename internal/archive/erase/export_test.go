package erase

import "time"

// ShortenWaits is for an archive that no run or archiver uses.
func (e *Eraser) ShortenWaits() {
	e.refreshInterval = 0
	e.flushTimeout = 500 * time.Millisecond
}
