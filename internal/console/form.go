package console

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/specflags"
	"github.com/eventreplay/replay/internal/schema"
)

// specFileName stands for a pasted spec in errors and in the command line.
const specFileName = "spec.yaml"

// replayForm holds the values of the fields, by name. It has either specField or the fields that replace it.
type replayForm url.Values

func (f replayForm) get(name string) string { return url.Values(f).Get(name) }

func (f replayForm) hasSpec() bool { return url.Values(f).Has(specField) }

func (f replayForm) listGroups() []fieldGroup {
	if f.hasSpec() {
		return []fieldGroup{specGroup, runGroup}
	}
	return []fieldGroup{sourceGroup, selectionGroup, deliveryGroup, runGroup}
}

func (f replayForm) listFields() (fields []*field) {
	for _, group := range f.listGroups() {
		fields = append(fields, group.fields...)
	}
	return fields
}

// listValues returns the values of a field that are not blank.
func (f replayForm) listValues(field *field) (values []string) {
	lines := []string{f.get(field.Name)}
	if field.Kind == listField {
		lines = strings.Split(lines[0], "\n")
	}
	for _, line := range lines {
		if value := strings.TrimSpace(line); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// replayRequest is a valid form.
type replayRequest struct {
	spec          *config.Spec
	runID, reason string
	// arguments are those with which `replayctl create replay` submits the same run.
	arguments []string
}

// parse sets the flags of `create replay` from the fields, so that the form and the command line cannot differ.
func (f replayForm) parse() (*replayRequest, error) {
	var specFlags specflags.Flags
	request := new(replayRequest)
	flags := pflag.NewFlagSet("form", pflag.ContinueOnError)
	specFlags.Register(flags)
	specFlags.RegisterServiceFlags(flags)
	flags.StringVar(&request.reason, reasonField, "", "")
	var sources []string
	for _, field := range f.listFields() {
		values := f.listValues(field)
		switch field.Name {
		case specField:
			specFlags.File = specFileName
			request.arguments = append(request.arguments, "-f", specFileName)
		case sourceField:
			if len(values) == 0 {
				return nil, config.Invalid("SOURCE", "is required")
			}
			sources = values
			request.arguments = append(request.arguments, values...)
		default:
			if err := request.setFlag(flags, field, values); err != nil {
				return nil, err
			}
		}
	}
	var err error
	request.spec, request.runID, err = specFlags.Build(flags, sources, f.openSpec)
	if err != nil {
		return nil, err
	}
	if request.spec.DryRun {
		return nil, &config.Error{File: specFileName, Key: "dryRun", Cause: "leave it out; the console always starts with a dry run"}
	}
	if specFlags.RunID == "" {
		request.arguments = append(request.arguments, "--replay-id", request.runID)
	}
	return request, client.CheckReason(request.reason)
}

func (r *replayRequest) setFlag(flags *pflag.FlagSet, field *field, values []string) error {
	flag := "--" + field.Name
	for _, value := range values {
		if field.Kind == checkboxField {
			value = "true"
			r.arguments = append(r.arguments, flag)
		} else {
			r.arguments = append(r.arguments, flag, value)
		}
		if flags.Set(field.Name, value) != nil { // only a number is parsed here
			return config.Invalid(flag, "%q is not a whole number", value)
		}
	}
	return nil
}

// openSpec is a [specflags.FileOpener].
func (f replayForm) openSpec(_, path string) (string, io.ReadCloser, error) {
	return path, io.NopCloser(strings.NewReader(f.get(specField))), nil
}

// newFormFromSpec returns a form with the fields that give spec, or else with spec as text.
func newFormFromSpec(original *config.Spec) (replayForm, error) {
	spec := *original
	spec.DryRun = false
	spec.Force = false
	spec.Urgent = false
	form := replayForm{}
	for _, field := range form.listFields() {
		if field.getValues != nil {
			form[field.Name] = []string{strings.Join(field.getValues(&spec), "\n")}
		}
	}
	if request, err := form.parse(); err == nil && request.spec.Digest() == spec.Digest() {
		return form, nil
	}
	specText, err := formatSpec(&spec)
	return replayForm{specField: {specText}}, err
}

// formatSpec returns spec as YAML, with the keys in the order of its JSON.
func formatSpec(spec *config.Spec) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(schema.Encode(spec), &document); err != nil {
		return "", err
	}
	clearStyles(&document)
	var output strings.Builder
	encoder := yaml.NewEncoder(&output)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(&document), encoder.Close())
	return output.String(), err
}

// clearStyles removes JSON's braces and quotes. The encoder restores the quotes that a string needs.
func clearStyles(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		clearStyles(child)
	}
}

// findErrorField returns the name of the field that err is about, and the message to show there. The name is "" if there is none.
func (f replayForm) findErrorField(err error) (name, message string) {
	invalid, isInvalid := errors.AsType[*config.Error](err)
	if !isInvalid {
		return "", err.Error()
	}
	for _, field := range f.listFields() {
		for _, key := range append([]string{"--" + field.Name}, field.errorKeys...) {
			rest, hasPrefix := strings.CutPrefix(invalid.Key, key)
			if hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return field.Name, invalid.Cause
			}
		}
	}
	if f.hasSpec() {
		return specField, err.Error()
	}
	return "", err.Error()
}

// formContent is the content of the page "form".
type formContent struct {
	HasSpec bool
	Groups  []groupContent
	// Error belongs to no field.
	Error string
}

type groupContent struct {
	Title  string
	Fields []fieldContent
}

type fieldContent struct {
	*field
	Value, Error string
}

// newFormPage shows err, which may be nil, beside its field.
func newFormPage(form replayForm, err error) *page {
	content := &formContent{HasSpec: form.hasSpec()}
	result := &page{template: "form", Title: "New replay", Section: "new", Content: content}
	var errorField, message string
	if err != nil {
		result.status = http.StatusUnprocessableEntity
		errorField, message = form.findErrorField(err)
	}
	if errorField == "" {
		content.Error = message
	}
	for _, group := range form.listGroups() {
		shown := groupContent{Title: group.title}
		for _, field := range group.fields {
			input := fieldContent{field: field, Value: form.get(field.Name)}
			if field.Name == errorField {
				input.Error = message
			}
			shown.Fields = append(shown.Fields, input)
		}
		content.Groups = append(content.Groups, shown)
	}
	return result
}

// showForm takes the values from the run in the parameter copy, or the draft in edit, or else from the parameters.
func (c *Console) showForm(r *http.Request) (*page, error) {
	parameters := r.URL.Query()
	form := replayForm(parameters)
	switch {
	case parameters.Has("edit"):
		d, err := c.drafts.findDraft(parameters.Get("edit"))
		if err != nil {
			return nil, err
		}
		form = d.form
	case parameters.Has("copy"):
		r.SetPathValue("id", parameters.Get("copy"))
		request, err := c.findRun(r)
		if err != nil {
			return nil, err
		}
		if !request.content.CanCopy {
			return nil, newNotFoundError(errors.New("run " + request.run.ID + " has no stored spec"))
		}
		form, err = newFormFromSpec(request.content.Report.Spec)
		if err != nil {
			return nil, err
		}
	case len(parameters) == 0 && c.deps.Settings.Archive.URL != "":
		form = replayForm{sourceField: {"archive"}}
	}
	return newFormPage(form, nil), nil
}

// submitForm starts the dry run of a valid form.
func (c *Console) submitForm(r *http.Request) (*page, error) {
	if err := r.ParseForm(); err != nil {
		return nil, config.Invalid("the form", "%v", err)
	}
	form := replayForm(r.PostForm)
	d, err := c.createDraft(r.Context(), form)
	if err != nil {
		return newFormPage(form, err), nil
	}
	return &page{redirect: d.formatPath()}, nil
}
