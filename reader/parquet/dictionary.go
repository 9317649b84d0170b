package parquet

import (
	"errors"
	"fmt"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// A value's JSON takes at most maxJSONRatio bytes for each of its own, for an escape, and maxJSONOverhead more, for a decimal.
	maxJSONRatio    = 6
	maxJSONOverhead = 2 * rowjson.MaxDecimalScale
)

// dictionary holds the JSON of each value of a dictionary page, so that a row only copies it.
type dictionary struct {
	text []byte
	// offsets holds the start of each entry in text, and the end of the last. It is empty until a page is loaded.
	offsets []uint32
	indexes hybridDecoder
}

func (d *dictionary) reset() { d.offsets = d.offsets[:0] }

// load converts the next valueCount values of c.
func (d *dictionary) load(c *column, valueCount int32, budget *rowjson.Budget) error {
	d.text = d.text[:0]
	d.offsets = append(d.offsets[:0], 0)
	for range valueCount {
		value, err := c.readStoredValue()
		if err != nil {
			return err
		}
		d.text, err = budget.Grow(d.text, len(d.text)+maxJSONRatio*len(value)+maxJSONOverhead)
		if err != nil {
			return err
		}
		d.text = c.appendJSON(d.text, value)
		capacity := cap(d.offsets)
		d.offsets = append(d.offsets, uint32(len(d.text)))
		if err := budget.Add(4 * (cap(d.offsets) - capacity)); err != nil {
			return err
		}
	}
	return nil
}

// startPage reads the indexes of a data page from body.
func (d *dictionary) startPage(body *window) error {
	if len(d.offsets) == 0 {
		return errors.New("a page refers to a dictionary that its column chunk lacks")
	}
	bitWidth, err := body.take(1)
	if err != nil {
		return err
	}
	if bitWidth[0] > 32 {
		return fmt.Errorf("dictionary indexes have %d bits, expected at most 32", bitWidth[0])
	}
	d.indexes.resetToWindow(body, int(bitWidth[0]))
	return nil
}

// readEntry returns the JSON of the page's next value.
func (d *dictionary) readEntry() ([]byte, error) {
	index := int(d.indexes.readValue())
	if index+1 >= len(d.offsets) {
		return nil, fmt.Errorf("a dictionary index is missing, or beyond the dictionary's %d values", len(d.offsets)-1)
	}
	return d.text[d.offsets[index]:d.offsets[index+1]], nil
}
