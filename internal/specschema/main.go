// Command specschema writes the JSON Schema of the replay spec, from the types and comments of
// package config. Run it from the module's root, as make schema does.
package main

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/eventreplay/replay/config"
)

const schemaFile = "config/spec.schema.json"

func main() {
	schema, err := generateSchema()
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(schemaFile, schema, 0o644); err != nil {
		log.Fatal(err)
	}
}

func generateSchema() ([]byte, error) {
	reflector := &jsonschema.Reflector{Anonymous: true, DoNotReference: true, Mapper: mapScalarType}
	if err := reflector.AddGoComments("github.com/eventreplay/replay", "config", jsonschema.WithFullComment()); err != nil {
		return nil, err
	}
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = strings.Join(strings.Fields(comment), " ")
	}
	schema := reflector.Reflect(&config.Spec{})
	schema.Title = "Replay spec"
	schema.Version = "http://json-schema.org/draft-07/schema#" // Every editor supports this draft.
	addConstraints(schema)
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

// mapScalarType returns the schema of a type with its own text format, and otherwise nil.
func mapScalarType(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[config.Rate]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "integer", Minimum: "1"}, {Const: config.Unlimited.String()}}}
	case reflect.TypeFor[config.Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(d|h|m|s|ms|us|ns))+$`}
	case reflect.TypeFor[config.EnvelopeEncoding]():
		return &jsonschema.Schema{Enum: []any{config.EncodingJSON, config.EncodingBase64}}
	case reflect.TypeFor[config.Payload]():
		return &jsonschema.Schema{Enum: []any{config.JSONPayload, config.RawPayload}}
	case reflect.TypeFor[config.Order]():
		return &jsonschema.Schema{Enum: []any{config.OrderReceived, config.OrderArchive, config.OrderNone}}
	}
	return nil
}

// addConstraints adds the rules of the decoder and of validation that the Go types do not express.
func addConstraints(spec *jsonschema.Schema) {
	sourceConfig := spec.Properties.Value("sourceConfig")
	source := sourceConfig.Properties.Value("source")
	for key, kind := range source.Properties.FromOldest() {
		if kind.Type == "object" {
			source.OneOf = append(source.OneOf, &jsonschema.Schema{Required: []string{key}})
		}
	}
	allowType(source.Properties.Value("archive"), "null")
	timeRange := sourceConfig.Properties.Value("scopes").Properties.Value("timeRange")
	for _, bound := range timeRange.Properties.FromOldest() {
		allowType(bound, "integer") // a Kafka offset
	}
	spec.Properties.Value("limit").Minimum = "1"
	spec.Properties.Value("maxRejects").Minimum = "0"
	allowSingleStrings(spec)
}

// allowSingleStrings accepts a single string wherever the schema has a list of strings.
func allowSingleStrings(schema *jsonschema.Schema) {
	if schema.Items != nil {
		allowSingleStrings(schema.Items)
		if schema.Items.Type == "string" {
			allowType(schema, "string")
		}
	}
	if schema.Properties != nil {
		for _, property := range schema.Properties.FromOldest() {
			allowSingleStrings(property)
		}
	}
}

// allowType makes a schema accept one more type.
func allowType(schema *jsonschema.Schema, typeName string) {
	schema.Extras = map[string]any{"type": []string{schema.Type, typeName}}
	schema.Type = ""
}
