package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter/expr"
	"github.com/eventreplay/replay/internal/eventjson"
)

// stage is the compiled `where` and `transform` of a spec or of a sink.
type stage struct {
	where      *expr.Expression // nil matches every event
	whereScope string           // names where in reports
	steps      [][]edit
}

// edit sets path to value, or unsets path if value is nil.
type edit struct {
	path  []string
	value *expr.Expression
}

// stageBuffers is one goroutine's scratch space for applying stages.
type stageBuffers struct {
	activation expr.Activation
	// The JSON value of a step's edit i is values[offsets[i]:offsets[i+1]].
	values  []byte
	offsets []int
}

func compileStage(options expr.Options, whereKey, where, transformKey string, steps []config.Step) (compiled stage, err error) {
	if where != "" {
		compiled.where, err = expr.CompileCondition(whereKey, where, options)
		if err != nil {
			return stage{}, err
		}
	}
	for i, step := range steps {
		edits, err := compileStep(options, fmt.Sprintf("%s[%d]", transformKey, i), step)
		if err != nil {
			return stage{}, err
		}
		compiled.steps = append(compiled.steps, edits)
	}
	return compiled, nil
}

func compileStep(options expr.Options, key string, step config.Step) (edits []edit, err error) {
	for _, field := range slices.Sorted(maps.Keys(step.Set)) {
		path, err := parsePath(key, field)
		if err != nil {
			return nil, err
		}
		value, err := expr.Compile(key+".set."+field, step.Set[field], options)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit{path: path, value: value})
	}
	for _, field := range step.Unset {
		path, err := parsePath(key, field)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit{path: path})
	}
	return edits, nil
}

// parsePath splits field at each dot that no backslash escapes. key is the spec key for errors.
func parsePath(key, field string) ([]string, error) {
	path, err := eventjson.SplitPath(field)
	if err != nil {
		return nil, config.Invalid(key, "%v", err)
	}
	if len(path) > 1 && path[0] == "event" {
		return nil, config.Invalid(key, "a path starts at the event's top level; write %s", strings.TrimPrefix(field, "event."))
	}
	return path, nil
}

func (s *stage) listWherePaths() [][]string {
	if s.where == nil {
		return nil
	}
	return s.where.ListPaths()
}

func (s *stage) matchesWhere(event *eventjson.Event, buffers *stageBuffers) (bool, error) {
	if s.where == nil {
		return true, nil
	}
	return s.where.EvaluateCondition(event, &buffers.activation)
}

// applyTransform applies the steps in order. It evaluates all the expressions of a step before it applies any of the step's edits.
func (s *stage) applyTransform(event *eventjson.Event, buffers *stageBuffers) (err error) {
	for _, edits := range s.steps {
		buffers.values = buffers.values[:0]
		buffers.offsets = append(buffers.offsets[:0], 0)
		for _, edit := range edits {
			if edit.value != nil {
				buffers.values, err = edit.value.AppendJSON(buffers.values, event, &buffers.activation)
				if err != nil {
					return err
				}
			}
			buffers.offsets = append(buffers.offsets, len(buffers.values))
		}
		for i, edit := range edits {
			if edit.value == nil {
				event.Unset(edit.path)
				continue
			}
			value := buffers.values[buffers.offsets[i]:buffers.offsets[i+1]]
			if err := event.Set(edit.path, value); err != nil {
				return err
			}
		}
	}
	return nil
}
