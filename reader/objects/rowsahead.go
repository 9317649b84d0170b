package objects

import (
	"context"
	"fmt"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	rowBlockCount = 4
	rowBlockBytes = 256 << 10
	// rowBlockRows bounds the memory of a block's Row values.
	rowBlockRows   = 1024
	rowsAheadBytes = rowBlockCount * (rowBlockBytes + 128*rowBlockRows)
)

// readRowsFunc reads the rows of one file.
type readRowsFunc func(rowjson.Request) error

// rowBlock holds copies of consecutive rows.
type rowBlock struct {
	text []byte
	rows []rowjson.Row
}

func (b *rowBlock) copyText(text []byte) []byte {
	start := len(b.text)
	b.text = append(b.text, text...)
	return b.text[start:len(b.text):len(b.text)]
}

// rowsAhead decodes rows in a background goroutine, so that one file uses two cores. That goroutine passes
// every call of request's functions to the caller's goroutine as a task, because they are not safe for concurrent use.
type rowsAhead struct {
	request    rowjson.Request
	tasks      chan func() error
	freeBlocks chan *rowBlock
	stopped    chan struct{} // closed once a task has failed
	block      *rowBlock     // being filled, or nil
}

// readRowsAhead is readRows(request), and returns only after the background goroutine has ended.
// It calls cancelDownload if one of request's functions fails.
func readRowsAhead(readRows readRowsFunc, request rowjson.Request, cancelDownload func()) error {
	if err := request.ReserveMemory(rowsAheadBytes); err != nil {
		return err
	}
	a := &rowsAhead{
		request:    request,
		tasks:      make(chan func() error, rowBlockCount),
		freeBlocks: make(chan *rowBlock, rowBlockCount),
		stopped:    make(chan struct{}),
	}
	for range rowBlockCount {
		a.freeBlocks <- new(rowBlock)
	}
	var readErr, taskErr error
	go func() {
		defer close(a.tasks)
		readErr = a.decodeRows(readRows)
		a.flushBlock()
	}()
	for task := range a.tasks {
		if taskErr != nil {
			continue
		}
		taskErr = task()
		if taskErr != nil {
			close(a.stopped)
			cancelDownload()
		}
	}
	if taskErr != nil {
		return taskErr
	}
	return readErr
}

// decodeRows returns a panic as an error, so that a defect in a codec or a parser fails only its object.
func (a *rowsAhead) decodeRows(readRows readRowsFunc) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the decoder panicked: %v", cause)
		}
	}()
	request := a.request
	request.Visit = a.addRow
	request.ReserveMemory = func(bytes int) error {
		return a.runTask(func() error { return a.request.ReserveMemory(bytes) })
	}
	return readRows(request)
}

// runTask waits until the caller's goroutine has run task, or has stopped.
func (a *rowsAhead) runTask(task func() error) error {
	succeeded := make(chan struct{})
	a.tasks <- func() error {
		err := task()
		if err == nil {
			close(succeeded)
		}
		return err
	}
	select {
	case <-succeeded:
		return nil
	case <-a.stopped:
		return context.Canceled
	}
}

func (a *rowsAhead) addRow(row *rowjson.Row) error {
	size := len(row.JSON) + len(row.Payload)
	if a.block != nil && (len(a.block.text)+size > rowBlockBytes || len(a.block.rows) == rowBlockRows) {
		a.flushBlock()
	}
	if size > rowBlockBytes {
		return a.runTask(func() error { return a.request.Visit(row) })
	}
	if a.block == nil {
		select {
		case a.block = <-a.freeBlocks:
		case <-a.stopped:
			return context.Canceled
		}
	}
	copied := *row
	copied.JSON = a.block.copyText(row.JSON)
	copied.Payload = a.block.copyText(row.Payload)
	a.block.rows = append(a.block.rows, copied)
	return nil
}

func (a *rowsAhead) flushBlock() {
	block := a.block
	if block == nil {
		return
	}
	a.block = nil
	a.tasks <- func() error {
		for i := range block.rows {
			if err := a.request.Visit(&block.rows[i]); err != nil {
				return err
			}
		}
		block.text = block.text[:0]
		block.rows = block.rows[:0]
		a.freeBlocks <- block
		return nil
	}
}
