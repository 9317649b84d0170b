package console

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	day           = 24 * time.Hour
	maxTimeTicks  = 8
	maxValueTicks = 3
	// barFill is the fraction of its bucket's width that a bar takes.
	barFill = 0.84
	// minBarHeight is in percent. It keeps a single failure visible beside an outage.
	minBarHeight = 1.5
)

var timeSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day,
}

// chooseTimeStep returns the least round duration that divides length into at most maxCount parts.
func chooseTimeStep(length time.Duration, maxCount int) time.Duration {
	least := length / time.Duration(maxCount)
	for _, step := range timeSteps {
		if step >= least {
			return step
		}
	}
	return least.Truncate(day) + day
}

// timeAxis is a series of equal buckets, which start at multiples of their size.
type timeAxis struct {
	Start       time.Time
	BucketSize  time.Duration
	BucketCount int
}

// newTimeAxis covers from and to with about maxBucketCount buckets, or fewer.
func newTimeAxis(from, to time.Time, maxBucketCount int) timeAxis {
	size := chooseTimeStep(to.Sub(from), maxBucketCount)
	start := from.UTC().Truncate(size)
	count := math.Ceil(to.Sub(start).Seconds() / size.Seconds())
	return timeAxis{Start: start, BucketSize: size, BucketCount: max(1, int(count))}
}

func (a timeAxis) getBucketStart(bucket int) time.Time {
	return a.Start.Add(time.Duration(bucket) * a.BucketSize)
}

// computePosition returns the distance of t from the start, in percent of the axis, from 0 to 100.
func (a timeAxis) computePosition(t time.Time) float64 {
	position := 100 * t.Sub(a.Start).Seconds() / a.BucketSize.Seconds() / float64(a.BucketCount)
	return min(max(position, 0), 100)
}

// formatBucketSize returns a form such as "15 min".
func (a timeAxis) formatBucketSize() string {
	switch size := a.BucketSize; {
	case size >= day:
		return fmt.Sprintf("%d d", size/day)
	case size >= time.Hour:
		return fmt.Sprintf("%d h", size/time.Hour)
	case size >= time.Minute:
		return fmt.Sprintf("%d min", size/time.Minute)
	default:
		return fmt.Sprintf("%d s", size/time.Second)
	}
}

func (a timeAxis) listTicks() (ticks []tick) {
	end := a.getBucketStart(a.BucketCount)
	step := chooseTimeStep(end.Sub(a.Start), maxTimeTicks)
	for t := a.Start.Truncate(step); t.Before(end); t = t.Add(step) {
		if t.Before(a.Start) {
			continue
		}
		layout := "15:04"
		switch {
		case step < time.Minute:
			layout = time.TimeOnly
		case step > 30*day:
			layout = "Jan 2006"
		case t.Equal(t.Truncate(day)):
			layout = "Jan 2"
		}
		ticks = append(ticks, tick{Position: percent(a.computePosition(t)), Label: t.Format(layout), IsMinor: len(ticks)%2 == 1})
	}
	return ticks
}

// percent is a coordinate in a chart. With no viewBox, the chart fits any width, and its text keeps its size.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

type tick struct {
	Position percent
	Label    string
	// IsMinor marks a tick that a narrow screen omits.
	IsMinor bool
}

// series holds one value for each bucket. Its name is also its CSS class.
type series struct {
	name   string
	values []float64
}

type rectangle struct {
	X, Y, Width, Height percent
	Class, Title        string
}

// chart is the data of the template "chart": stacked bars over a time axis.
type chart struct {
	timeAxis
	// Unit labels the value axis.
	Unit                  string
	Legend                []string
	Rectangles            []rectangle
	TimeTicks, ValueTicks []tick
	// IsSelectable lets the user drag over buckets to set the page's range.
	IsSelectable bool
}

func newChart(axis timeAxis, unit string, stack ...series) *chart {
	c := &chart{timeAxis: axis, Unit: unit, TimeTicks: axis.listTicks()}
	totals := make([]float64, axis.BucketCount)
	maxTotal := 1.0
	for _, s := range stack {
		c.Legend = append(c.Legend, s.name)
		for bucket, value := range s.values {
			totals[bucket] += value
			maxTotal = max(maxTotal, totals[bucket])
		}
	}
	step := chooseValueStep(maxTotal)
	top := math.Ceil(maxTotal/step) * step
	for value := 0.0; value <= top; value += step {
		label := strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
		c.ValueTicks = append(c.ValueTicks, tick{Position: percent(100 - 100*value/top), Label: label})
	}
	for bucket := range axis.BucketCount {
		c.addBar(bucket, top, stack)
	}
	return c
}

// chooseValueStep returns the least of 1, 2, 5, 10, 20 and so on with which maxValueTicks steps reach maxValue.
func chooseValueStep(maxValue float64) float64 {
	for magnitude := 1.0; ; magnitude *= 10 {
		for _, factor := range []float64{1, 2, 5} {
			if magnitude*factor*maxValueTicks >= maxValue {
				return magnitude * factor
			}
		}
	}
}

// addBar draws one bucket of stack, on a value axis from zero to top.
func (c *chart) addBar(bucket int, top float64, stack []series) {
	width := 100 / float64(c.BucketCount)
	y := 100.0
	for _, s := range stack {
		value := s.values[bucket]
		if value <= 0 {
			continue
		}
		height := max(100*value/top, minBarHeight)
		y -= height
		c.Rectangles = append(c.Rectangles, rectangle{
			X:      percent(width * (float64(bucket) + (1-barFill)/2)),
			Y:      percent(y),
			Width:  percent(width * barFill),
			Height: percent(height),
			Class:  s.name,
			Title:  fmt.Sprintf("%s: %s %s (%s)", formatTime(c.getBucketStart(bucket)), formatRounded(value), c.Unit, s.name),
		})
	}
}

// addGap shades the times between from and to.
func (c *chart) addGap(from, to time.Time, title string) {
	const class = "gap"
	const minWidth = 0.4
	if c.Legend[len(c.Legend)-1] != class {
		c.Legend = append(c.Legend, class)
	}
	x := min(c.computePosition(from), 100-minWidth)
	width := max(c.computePosition(to)-x, minWidth)
	c.Rectangles = append(c.Rectangles, rectangle{X: percent(x), Width: percent(width), Height: 100, Class: class, Title: title})
}
