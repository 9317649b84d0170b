package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

// recordVariable exposes the Kafka record that holds the event, through the two members below.
const (
	recordVariable = "record"
	keyMember      = "key"
	headersMember  = "headers"
)

// hasLoopVariable reports whether a macro in tree binds name.
func hasLoopVariable(tree *ast.AST, name string) (found bool) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.ComprehensionKind && node.AsComprehension().IterVar() == name {
			found = true
		}
	}))
	return found
}

// checkRecordFields returns an error about key if one of fields names a member that a record does not have.
func checkRecordFields(key string, fields map[string]fieldReference) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		if field.isRecord && len(field.path) > 0 && field.path[0] != keyMember && field.path[0] != headersMember {
			return config.Invalid(key, "record has no member %q; it has key and headers", field.path[0])
		}
	}
	return nil
}

// resolveRecordPath returns the value at path in the record of item, or null. item may be nil.
func resolveRecordPath(item *record.Item, path []string) ref.Val {
	if item == nil {
		item = new(record.Item)
	}
	switch {
	case len(path) == 0:
		return jsonAdapter{}.NativeToValue(map[string]any{keyMember: convertBytes(item.Key), headersMember: collectHeaders(item)})
	case len(path) == 1 && path[0] == keyMember:
		return convertBytes(item.Key)
	case len(path) == 1:
		return jsonAdapter{}.NativeToValue(collectHeaders(item))
	case len(path) == 2 && path[0] == headersMember:
		return convertBytes(item.FindHeader(path[1]))
	}
	return types.NullValue
}

// convertBytes returns null for nil, and otherwise a string with exactly the bytes of data, which need not be UTF-8.
func convertBytes(data []byte) ref.Val {
	if data == nil {
		return types.NullValue
	}
	return types.String(data)
}

// collectHeaders returns the last value of each header of item. It omits a header whose last value is null.
func collectHeaders(item *record.Item) map[string]any {
	headers := map[string]any{}
	source := record.Record{Headers: item.Headers}
	for name, value := range source.SourceHeaders() {
		if value == nil {
			delete(headers, string(name))
		} else {
			headers[string(name)] = string(value)
		}
	}
	return headers
}
